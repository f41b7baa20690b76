// Once optimised, `wave` calls V8's own `atan2` straight from generated code.
function wave(x) {
  return Math.atan2(x, 3);
}

let sum = 0;
for (let i = 0; i < 30000; i++) sum += wave(i + 0.5);
if (Number.isFinite(sum)) console.log(`/tmp/perf-${process.pid}.map`);
