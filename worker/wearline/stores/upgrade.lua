-- Put staged tables in place of the old ones, and raise the format's version, in one step.
-- KEYS: the fences, the store's details, then pairs of a staged key and the key that it replaces.
-- ARGV: the lease's shard, its fence, and the new version.
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 'fenced' end
if redis.call('HGET', KEYS[2], 'version') == ARGV[3] then return 'ok' end -- the client has sent it again
for i = 3, #KEYS, 2 do
    redis.call('UNLINK', KEYS[i + 1])
    if redis.call('EXISTS', KEYS[i]) == 1 then redis.call('RENAME', KEYS[i], KEYS[i + 1]) end
end
redis.call('HSET', KEYS[2], 'version', ARGV[3])
return 'ok'
