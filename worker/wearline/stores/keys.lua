-- Goes before each script that handles a whole store.
-- The names, without the prefix, of the keys that hold a store's contents. Another store may lie under the same
-- prefix, as the bridge's does; it is known by its own `store` hash, and left out.
local function contents(prefix)
    local pattern = string.gsub(prefix, '%p', '\\%0') .. '*'
    local found, nested, cursor = {}, { 'spare:' }, '0'
    repeat
        local step = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 10000)
        cursor = step[1]
        for _, key in ipairs(step[2]) do
            local name = string.sub(key, #prefix + 1)
            found[name] = true
            if string.sub(name, -6) == ':store' and redis.call('TYPE', key).ok == 'hash' then
                nested[#nested + 1] = string.sub(name, 1, -6)
            end
        end
    until cursor == '0'
    found.store, found.fences, found.heartbeat = nil, nil, nil
    local names = {}
    for name in pairs(found) do
        local ours = true
        for _, start in ipairs(nested) do
            ours = ours and string.sub(name, 1, #start) ~= start
        end
        if ours then names[#names + 1] = name end
    end
    return names
end
