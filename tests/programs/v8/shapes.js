function spin(work) {
    let sum = work.seed;
    for (let step = 0; step < work.steps; step++, sum = (sum * 31 + step) & 0xffff)
        ;
    return sum;
}
function main() {
    for (const end = process.cpuUsage().user + 100000; process.cpuUsage().user < end;) {
        spin({ steps: 200000, seed: 1 });
    }
}
main();
//# sourceMappingURL=shapes.js.map