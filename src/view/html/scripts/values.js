export function drawValues() {}
