-- Included by the scripts that learn from the data which keys they need. They ask for those, and are called again.

local declared, missing = {}, {}
for _, name in ipairs(KEYS) do declared[name] = true end

local function are_declared(...)
  local before = #missing
  for _, name in ipairs({...}) do
    if not declared[name] then missing[#missing + 1] = name end
  end
  return #missing == before
end

local function ask_for_keys() return refuse('Undeclared', missing) end

-- The items whose keys are declared, or nil if the script is to ask first.
-- It asks only once, since on a busy tenant there may be new items each time.
local function with_declared_keys(items, keys_of)
  local usable = {}
  for _, item in ipairs(items) do
    if are_declared(keys_of(item)) then usable[#usable + 1] = item end
  end
  return (#usable == #items or ARGV[3] == '1') and usable or nil
end
