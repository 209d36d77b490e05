-- A scan is "key" and a key, or a direction, two ends and a limit. Its answer is keys and values by turns.
local answers = {}
while taken < #ARGV do
  local how, answer = next_argument(), {}
  if how == 'key' then
    local key = next_argument()
    local value = redis.call('HGET', values, key)
    if value then answer = {key, value} end
  else
    local low, high, limit = '[' .. next_argument(), '(' .. next_argument(), next_argument()
    local found
    if how == 'ascending' then
      found = redis.call('ZRANGE', keys, low, high, 'BYLEX', 'LIMIT', 0, limit)
    else
      found = redis.call('ZRANGE', keys, high, low, 'BYLEX', 'REV', 'LIMIT', 0, limit)
    end
    for _, key in ipairs(found) do
      answer[#answer + 1] = key
      -- Leaving out a key whose value someone deleted would make a full page look like the last.
      answer[#answer + 1] = redis.call('HGET', values, key) or ''
    end
  end
  answers[#answers + 1] = answer
end
return answers
