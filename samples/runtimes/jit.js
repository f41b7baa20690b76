// what: gets hot enough to be compiled, is deoptimised, collects garbage, throws, and reads its own stack trace
function add(a, b) { return a + b; }
function descend(depth) {
  if (depth === 0) throw new Error("bottom");
  return descend(depth - 1) + 1;
}
let sum = 0;
for (let i = 0; i < 300000; i++) sum = add(sum, i % 7);
let kept = [];
for (let i = 0; i < 200000; i++) kept[i % 100] = { text: add("n", i % 10) };
try {
  descend(5);
} catch (error) {
  console.log(error.stack.split("\n").filter((line) => line.includes("descend")).length);
}
setTimeout(() => console.log(sum, kept[42].text, JSON.stringify("a1b22".match(/\d+/g))), 1);
