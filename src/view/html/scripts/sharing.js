export function drawSharing() {}
