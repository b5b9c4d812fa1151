// What the code interpreter's JavaScript SDK must be able to do, in the sandbox that is named.
import assert from "node:assert/strict";
import { Sandbox } from "@e2b/code-interpreter";

const sandbox = await Sandbox.connect(process.argv[2]);
const table = await sandbox.runCode("import pandas; kept = 20; print('é'); pandas.DataFrame({'n': [1, 4]})");
assert.deepEqual([table.logs.stdout, table.results[0].data], [["é\n"], { n: [1, 4] }]);
assert.equal((await sandbox.runCode("kept + 1")).text, "21");
assert.equal((await sandbox.runCode("1 / 0")).error.name, "ZeroDivisionError");

const context = await sandbox.createCodeContext({ language: "bash", cwd: "/tmp" });
assert.deepEqual((await sandbox.runCode("pwd", { context })).logs.stdout, ["/tmp\n"]);
await sandbox.removeCodeContext(context);
console.log("done");
