// A little of everything that the interpreter and its libraries do. The value is the report.

const lines = [];
function check(holds, what) {
  if (!holds) throw new Error(what);
}
let seed = 1;
const random = (limit) => (seed = (Math.imul(seed, 1103515245) + 12345) >>> 0, (seed >>> 8) % limit);
const digest = (text) => [...text].reduce((sum, it) => (Math.imul(sum, 33) ^ it.charCodeAt(0)) >>> 0, 5381);

// Calls, loops and typed arrays.
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
check(fibonacci(23) === 28657, "fibonacci");
const sieve = new Uint8Array(50000);
let primes = 0;
for (let n = 2; n < sieve.length; n++) {
  if (sieve[n]) continue;
  primes++;
  for (let multiple = n * n; multiple < sieve.length; multiple += n) sieve[multiple] = 1;
}
check(primes === 5133, "primes");

// Objects, generators and the collector.
class Tree {
  constructor(key) {
    Object.assign(this, { key, left: null, right: null });
  }
  add(key) {
    const side = key < this.key ? "left" : "right";
    if (this[side]) this[side].add(key);
    else this[side] = new Tree(key);
  }
  *[Symbol.iterator]() {
    if (this.left) yield* this.left;
    yield this.key;
    if (this.right) yield* this.right;
  }
}
const keys = Array.from({ length: 2000 }, () => random(100000));
const tree = new Tree(keys[0]);
keys.slice(1).forEach((key) => tree.add(key));
check([...tree].join() === keys.toSorted((a, b) => a - b).join(), "tree");
lines.push(`tree ${digest([...tree].join())}`);

// Strings, maps, regular expressions and JSON.
const words = keys.map((key) => (key % 900).toString(26).replace(/\d/g, (it) => "qrstuvwxyz"[it]));
const counts = new Map();
for (const [word] of words.join(" ").matchAll(/[a-z]+/g)) counts.set(word, (counts.get(word) ?? 0) + 1);
check([...counts.values()].reduce((a, b) => a + b) === words.length, "counts");
const text = JSON.stringify([...counts].map(([word, count]) => ({ word, share: count / words.length })));
check(JSON.stringify(JSON.parse(text)) === text, "JSON");
lines.push(`words ${counts.size} ${digest(text)}`);

// Floating point, big integers and exceptions.
let area = 0;
for (let step = 0.5; step < 20000; step++) area += 4 / (1 + (step / 20000) ** 2) / 20000;
check(Math.abs(area - Math.PI) < 1e-8, "integral");
let factorial = 1n;
for (let n = 2n; n <= 400n; n++) factorial *= n;
check(factorial.toString().length === 869 && (factorial + 1n) % 401n === 0n, "Wilson's theorem");
let caught = 0;
for (const key of keys) {
  try {
    if (key % 3 === 0) throw key;
  } catch (thrown) {
    caught += thrown;
  }
}
lines.push(`numbers ${area.toFixed(6)} ${digest(factorial.toString(36))} ${caught}`);

lines.join("\n");
