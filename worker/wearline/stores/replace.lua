-- Put the contents of a store that was built beside this one in its place, in one step.
-- ARGV: the store's prefix, the other's prefix, the shard, each store's fence, the new identity, the new epoch.
local store, incoming, shard = ARGV[1], ARGV[2], ARGV[3]
local fence, new_fence = redis.call('HGET', store .. 'fences', shard), ARGV[7] .. ':0'
if fence == new_fence and redis.call('EXISTS', incoming .. 'fences') == 0 then
    return 'ok' -- the client has sent it again
end
if fence ~= ARGV[4] then return 'fenced' end
if redis.call('HGET', incoming .. 'fences', shard) ~= ARGV[5] then return 'lost' end
for _, name in ipairs(contents(store)) do redis.call('UNLINK', store .. name) end
for _, name in ipairs(contents(incoming)) do redis.call('RENAME', incoming .. name, store .. name) end
redis.call('UNLINK', incoming .. 'store', incoming .. 'fences', incoming .. 'heartbeat')
redis.call('HSET', store .. 'store', 'identity', ARGV[6], 'last_epoch', ARGV[7])
redis.call('HSET', store .. 'fences', shard, new_fence)
return 'ok'
