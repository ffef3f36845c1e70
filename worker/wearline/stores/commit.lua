-- One fenced commit. A script that fails is not rolled back, so every check comes before the first write;
-- Redis refuses a script for want of memory only at its first write.
-- KEYS: the fences, the heartbeat, the rejected list, the charts, then each table's hash and its index.
-- ARGV: a JSON header, then each table's pairs and deleted keys, the chart pairs and the rejected entries.
local header = cjson.decode(ARGV[1])
local epoch, repeated, lost = tonumber(header.epoch), false, false
for _, shard in ipairs(header.shards) do
    local owner, commits = string.match(redis.call('HGET', KEYS[1], shard) or '0:0', '(%d+):(%d+)')
    owner, commits = tonumber(owner), tonumber(commits)
    if owner > epoch then
        return 'fenced'
    elseif owner == epoch and commits == header.commits + 1 then
        repeated = true
    elseif owner < epoch or commits ~= header.commits then
        lost = true
    end
end
if lost then return 'lost' end
redis.call('SET', KEYS[2], header.epoch .. ':' .. redis.call('TIME')[1], 'EX', header.heartbeat)
if repeated or #ARGV == 1 then return 'ok' end

local at = 2
for number, entry in ipairs(header.tables) do
    local hash, index = KEYS[3 + 2 * number], KEYS[4 + 2 * number]
    local stop = at + 2 * entry.puts
    while at < stop do
        local last = math.min(at + 2000, stop) - 1
        if redis.call('HSET', hash, unpack(ARGV, at, last)) > 0 and entry.ordered then
            for i = at, last, 2 do redis.call('ZADD', index, 0, ARGV[i]) end
        end
        at = last + 1
    end
    for i = at, at + entry.deletes - 1 do
        redis.call('HDEL', hash, ARGV[i])
        redis.call('ZREM', index, ARGV[i])
    end
    at = at + entry.deletes
end
for i = at, at + 2 * header.points - 1, 2 do
    local chart = (redis.call('HGET', KEYS[4], ARGV[i]) or '') .. ARGV[i + 1]
    redis.call('HSET', KEYS[4], ARGV[i], string.sub(chart, -header.chart_bytes))
end
at = at + 2 * header.points
if at <= #ARGV then
    redis.call('LPUSH', KEYS[3], unpack(ARGV, at))
    redis.call('LTRIM', KEYS[3], 0, header.max_rejected - 1)
end
for _, shard in ipairs(header.shards) do
    redis.call('HSET', KEYS[1], shard, header.epoch .. ':' .. string.format('%.0f', header.commits + 1))
end
return 'ok'
