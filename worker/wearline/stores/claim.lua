-- KEYS: the fences, the store's details, the heartbeat. ARGV: version, identity, heartbeat seconds, the shards.
-- A fence is "<epoch>:<commits>". Epochs start from the clock, so they still rise after Redis loses its data.
local epoch = tonumber(redis.call('TIME')[1]) * 1000
local last = tonumber(redis.call('HGET', KEYS[2], 'last_epoch') or redis.call('HGET', KEYS[2], 'epoch') or 0)
epoch = string.format('%.0f', math.max(epoch, last + 1))
-- Format 1's workers check the version only as they start, but cannot claim while `epoch` is no number.
redis.call('HSET', KEYS[2], 'last_epoch', epoch, 'epoch', 'see last_epoch', 'identity', ARGV[2])
redis.call('HSETNX', KEYS[2], 'version', ARGV[1])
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
