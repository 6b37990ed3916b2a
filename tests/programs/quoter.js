// An event loop that speaks as quoter.c does. A line of "hash" blocks it in native code.
const crypto = require("crypto");

function repriceEverything() {
	let sum = 0;
	for (let i = 0; i < 1e8; i++)
		sum += Math.sqrt(i);
	return sum;
}

setInterval(() => JSON.stringify({now: Date.now()}), 2);
require("readline").createInterface({input: process.stdin}).on("line", line => setTimeout(() => {
	const began = process.hrtime.bigint();
	if (line === "hash")
		crypto.pbkdf2Sync("secret", "salt", 400000, 64, "sha512");
	else
		repriceEverything();
	const took = process.hrtime.bigint() - began;
	setTimeout(() => console.log(`${took}`), 5);
}, 5));
console.log("ready");
