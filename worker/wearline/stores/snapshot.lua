-- Copy a store at one instant. The copies expire, in case whoever asked for them dies.
-- ARGV: the store's prefix, the copy's prefix, and the seconds that the copy lasts. Returns the names copied.
local names = contents(ARGV[1])
names[#names + 1] = 'store'
for _, name in ipairs(names) do
    redis.call('COPY', ARGV[1] .. name, ARGV[2] .. name, 'REPLACE')
    redis.call('EXPIRE', ARGV[2] .. name, ARGV[3])
end
return names
