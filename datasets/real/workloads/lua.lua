-- A little of everything that the interpreter, its compiler and its libraries do.

local seed = 1
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return seed // 256 % limit + 1
end

local function digest(text)
  local sum = 5381
  for at = 1, #text do sum = (sum * 33 ~ text:byte(at)) & 0xffffffff end
  return ("%08x"):format(sum)
end

-- Recursion and integer arithmetic.
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
assert(fibonacci(21) == 10946)
local sieve, primes = {}, 0
for n = 2, 20000 do
  if not sieve[n] then
    primes = primes + 1
    for multiple = n * n, 20000, n do sieve[multiple] = true end
  end
end
assert(primes == 2262)
print("integers", primes, -7 // 2, -7 % 3, 1 << 62, math.maxinteger + 1 == math.mininteger)

-- Floating point.
local inside = 0
for row = -12, 12 do
  for column = -30, 10 do
    local x, y, steps = 0.0, 0.0, 0
    while steps < 40 and x * x + y * y < 4 do
      x, y, steps = x * x - y * y + column / 16, 2 * x * y + row / 12, steps + 1
    end
    inside = inside + steps
  end
end
print("floats", inside, ("%.6f %g %a"):format(math.sin(1) * math.sqrt(2), 2 ^ 0.5, 0.75), 7 // 2.0)

-- Sorting and tables.
local numbers = {}
for at = 1, 4000 do numbers[at] = random(100000) end
table.sort(numbers, function(a, b) return a > b end)
for at = 2, #numbers do assert(numbers[at - 1] >= numbers[at]) end
table.move(numbers, 1, 100, 51)
for _ = 1, 50 do table.insert(numbers, random(200), table.remove(numbers)) end
print("tables", digest(table.concat(numbers, ",", 1, 500)), select("#", table.unpack(numbers, 1, 90)))

-- Strings and patterns.
local words, counts = {}, {}
for at = 1, 3000 do words[at] = string.char(96 + random(26), 96 + random(6)):rep(random(3)) end
local text = table.concat(words, " ")
for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
local keys = {}
for word in pairs(counts) do keys[#keys + 1] = word end
table.sort(keys)
local swapped, swaps = text:gsub("(%w+) (%w+)", "%2 %1")
print("strings", #keys, counts[keys[1]], swaps, digest(swapped:upper():reverse()))
print("patterns", ("f(a(b)c) x"):match("%b()"), ("THE (quick) fox"):find("%f[%l]%l+"))
print("packing", string.unpack("<i3dz", string.pack("<i3dz", -5, 1.5, "end")))
print("utf8", utf8.len(utf8.char(72, 228, 8364, 128512)), tonumber("0x1p4"), tonumber("zz", 36))

-- Closures, metatables and the collector.
local Vector = {}
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
Vector.__index = { norm = function(self) return self.x * self.x + self.y * self.y end }
Vector.__add = function(a, b) return vector(a.x + b.x, a.y + b.y) end
Vector.__lt = function(a, b) return a:norm() < b:norm() end
Vector.__concat = function(a, b) return a.x .. ":" .. b.y end
local sum = vector(0, 0)
for at = 1, 4000 do sum = sum + vector(at % 7, at % 3) end
local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local weak, finalised = setmetatable({}, { __mode = "v" }), 0
for _, mode in ipairs { "generational", "incremental" } do
  collectgarbage(mode)
  for round = 1, 4 do
    weak[round] = setmetatable(tree(9), { __gc = function() finalised = finalised + 1 end })
    assert(size(tree(8)) == 511)
  end
end
collectgarbage()
print("objects", sum .. sum, vector(1, 1) < sum, finalised, #weak)

-- Coroutines and errors, which unwind with longjmp.
local function permutations(items, n)
  if n <= 1 then return coroutine.yield(items) end
  for at = 1, n do
    items[n], items[at] = items[at], items[n]
    permutations(items, n - 1)
    items[n], items[at] = items[at], items[n]
  end
end
local weighted, closed = 0, 0
for items in coroutine.wrap(function() permutations({ 1, 2, 3, 4, 5, 6 }, 6) end) do
  weighted = (weighted * 3 + items[1] * items[6]) % 1000003
end
for at = 1, 200 do
  local ok, thrown = pcall(function()
    local _ <close> = setmetatable({}, { __close = function() closed = closed + 1 end })
    error({ code = at })
  end)
  assert(not ok and thrown.code == at)
end
print("control", weighted, closed, select(2, pcall(function() return sum.z.w end)))

-- The compiler, and dumped functions.
local total = 0
for round = 1, 60 do
  local lines = { "local a, b = ... ; local t = { 1, 2.5, k = 'v' }" }
  for at = 1, 12 do
    lines[#lines + 1] = ("if a %% %d == 0 and b or not t.k then a = a + %d else goto skip%d end ::skip%d::")
      :format(random(4), random(1000), at, at)
  end
  local compiled = assert(load(table.concat(lines, "\n") .. "\nreturn a + #t"))
  total = total + load(string.dump(compiled, round % 2 == 0), "dumped", "b")(round, true)
end
print("compiler", total, select(2, load("x = = 1", "=bad")))
