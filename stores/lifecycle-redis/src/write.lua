-- A script that fails midway is not undone, so whatever could stop this one is checked first.
for _, command in ipairs({
  {'HGET', values, ''}, {'HSET', values, '', ''}, {'HDEL', values, ''}, {'ZADD', keys, '0', ''}, {'ZREM', keys, ''},
}) do
  if not redis.acl_check_cmd(unpack(command)) then
    return redis.error_reply('NOPERM this user may not run ' .. command[1] .. ' on ' .. command[2])
  end
end

-- A list is its length and then its entries. An entry is a key and "none", or a key, "some" and a value.
local function for_each_entry(visit)
  for _ = 1, tonumber(next_argument()) do
    local key = next_argument()
    visit(key, next_argument() == 'some' and next_argument())
  end
end

-- A batch is two lists: what it expects, and what it changes. Its answer is 1 if it was written.
local answers = {}
while taken < #ARGV do
  local holds = true
  for_each_entry(function(key, value)
    holds = holds and redis.call('HGET', values, key) == value
  end)
  for_each_entry(function(key, value)
    if holds and value then
      redis.call('HSET', values, key, value)
      redis.call('ZADD', keys, '0', key)
    elseif holds then
      redis.call('HDEL', values, key)
      redis.call('ZREM', keys, key)
    end
  end)
  answers[#answers + 1] = holds and 1 or 0
end
return answers
