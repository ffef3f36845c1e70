-- KEYS: the fences, the store's details, the heartbeat. ARGV: version, identity, heartbeat seconds, the shards.
-- A fence is "<epoch>:<commits>". Epochs start from the clock, so they still rise after Redis loses its data.
local epoch = tonumber(redis.call('TIME')[1]) * 1000
epoch = string.format('%.0f', math.max(epoch, tonumber(redis.call('HGET', KEYS[2], 'epoch') or 0) + 1))
redis.call('HSET', KEYS[2], 'epoch', epoch, 'version', ARGV[1], 'identity', ARGV[2])
redis.call('SET', KEYS[3], epoch, 'EX', ARGV[3])
if ARGV[4] then
    local scheme = string.match(ARGV[4], '[^/]*$')
    for _, shard in ipairs(redis.call('HKEYS', KEYS[1])) do
        if string.match(shard, '[^/]*$') ~= scheme then
            redis.call('HSET', KEYS[1], shard, epoch .. ':0')
        end
    end
end
for i = 4, #ARGV do
    redis.call('HSET', KEYS[1], ARGV[i], epoch .. ':0')
end
return epoch
