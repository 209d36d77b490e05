-- Both scripts begin with this. Every key is in a sorted set, which orders members of equal score by
-- their bytes, and has its value in a hash.
local keys, values = KEYS[1], KEYS[2]

-- These also fail if either is of another type.
if (redis.call('ZCARD', keys) == 0) ~= (redis.call('HLEN', values) == 0) then
  return redis.error_reply('HALFGONE one of ' .. keys .. ' and ' .. values .. ' was deleted or evicted')
end

local taken = 0
local function next_argument()
  taken = taken + 1
  return ARGV[taken]
end

