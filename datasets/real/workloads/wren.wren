// Method calls, allocation, collections, strings and fibers.

var check = Fn.new {|holds, what|
  if (!holds) Fiber.abort(what)
}
var seed = 1
var random = Fn.new {|limit|
  seed = seed * 16807 % 2147483647
  return seed % limit
}

class Queens {
  construct new(size) {
    _size = size
    _rows = []
  }
  isSafe(column) {
    for (row in 0..._rows.count) {
      var apart = (_rows[row] - column).abs
      if (apart == 0 || apart == _rows.count - row) return false
    }
    return true
  }
  solutions {
    if (_rows.count == _size) return 1
    var total = 0
    for (column in 0..._size) {
      if (isSafe(column)) {
        _rows.add(column)
        total = total + solutions
        _rows.removeAt(-1)
      }
    }
    return total
  }
}
check.call(Queens.new(8).solutions == 92, "queens")

class Leaf {
  construct new() {}
  size { 1 }
}
class Branch is Leaf {
  construct new(depth) {
    _left = depth == 1 ? Leaf.new() : Branch.new(depth - 1)
    _right = depth == 1 ? Leaf.new() : Branch.new(depth - 1)
  }
  size { super + _left.size + _right.size }
}
for (depth in 8..13) check.call(Branch.new(depth).size == (2 << depth) - 1, "trees")

var keys = (1..3000).map {|it| random.call(100000) }.toList
var sum = keys.reduce {|a, b| a + b }
keys.sort()
check.call((1...keys.count).all {|at| keys[at - 1] <= keys[at] }, "order")
check.call(keys.reduce {|a, b| a + b } == sum, "the keys survive sorting")
System.print("keys %(sum) %(keys[1500])")

var counts = {}
for (word in keys.map {|key| "w%(key % 500)" }.take(1000).join(" ").split(" ")) {
  counts[word] = (counts[word] || 0) + 1
}
check.call(counts.values.reduce {|a, b| a + b } == 1000, "counts")
System.print("words %(counts.count) %(counts["w7"])")

var steps = Fiber.new {
  for (start in 1..300) {
    var n = start
    while (n != 1) {
      n = n % 2 == 0 ? n / 2 : 3 * n + 1
      Fiber.yield(n)
    }
  }
  return 0
}
var highest = 0
while (!steps.isDone) highest = highest.max(steps.call())
check.call(highest == 13120, "Collatz")
System.print("fibers %(highest) %(Fiber.new { 1.missing }.try())")
