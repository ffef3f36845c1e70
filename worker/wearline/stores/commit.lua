-- One fenced commit. A script that fails is not rolled back, so every check comes before the first write;
-- Redis refuses a script for want of memory only at its first write.
-- KEYS: the fences, the heartbeat, the rejected list, the charts, then each table's hash and its index.
-- ARGV: a JSON header, then lists, each joined into one string: each table's keys and values, the charts' keys
-- and points, the rejected entries, the series to empty, and the keys and pieces to append to series. The header
-- has the sizes of their entries.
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
if repeated or header.empty then return 'ok' end

local taken = 0
local function next_list()
    taken = taken + 1
    local joined, entries, at = ARGV[taken + 1], {}, 0
    for i, size in ipairs(header.sizes[taken]) do
        entries[i] = string.sub(joined, at + 1, at + size)
        at = at + size
    end
    return entries
end

for number, ordered in ipairs(header.ordered) do
    local hash, index = KEYS[3 + 2 * number], KEYS[4 + 2 * number]
    local keys = next_list()
    local values = next_list()
    for first = 1, #keys, 1000 do
        local puts, count = {}, 0
        for i = first, math.min(first + 999, #keys) do
            if values[i] == '' then
                redis.call('HDEL', hash, keys[i])
                redis.call('ZREM', index, keys[i])
            else
                puts[count + 1], puts[count + 2], count = keys[i], values[i], count + 2
            end
        end
        if count > 0 and redis.call('HSET', hash, unpack(puts)) > 0 and ordered then
            for i = 1, count, 2 do redis.call('ZADD', index, 0, puts[i]) end
        end
    end
end
local charts = next_list()
for i, point in ipairs(next_list()) do
    local chart = (redis.call('HGET', KEYS[4], charts[i]) or '') .. point
    redis.call('HSET', KEYS[4], charts[i], string.sub(chart, -header.chart_bytes))
end
local rejected = next_list()
if #rejected > 0 then
    redis.call('LPUSH', KEYS[3], unpack(rejected))
    redis.call('LTRIM', KEYS[3], 0, header.max_rejected - 1)
end
for _, key in ipairs(next_list()) do redis.call('UNLINK', header.series .. key) end
local series = next_list()
for i, piece in ipairs(next_list()) do redis.call('RPUSH', header.series .. series[i], piece) end
for _, shard in ipairs(header.shards) do
    redis.call('HSET', KEYS[1], shard, header.epoch .. ':' .. string.format('%.0f', header.commits + 1))
end
return 'ok'
