// What the JavaScript SDK must be able to do.
import assert from "node:assert/strict";
import { CommandExitError, Sandbox, Volume } from "e2b";

const metadata = { tour: "in JavaScript: 100% + more" };
const volume = await Volume.create(`tour${process.pid}`);
await volume.writeFile("/given", "by the volume");
const sandbox = await Sandbox.create({ metadata, envs: { WHO: "world" }, volumeMounts: { "/mnt/shared": volume } });
assert.equal((await sandbox.commands.run("echo $WHO; cat /mnt/shared/given")).stdout, "world\nby the volume");
await assert.rejects(sandbox.commands.run("exit 3"), (error) => error instanceof CommandExitError);

const reader = await sandbox.commands.run("head -n 1", { background: true, stdin: true });
await sandbox.commands.sendStdin(reader.pid, "typed\n");
assert.equal((await reader.wait()).stdout, "typed\n");

let shown = "";
const terminal = await sandbox.pty.create({ cols: 99, rows: 24, onData: (data) => (shown += Buffer.from(data)) });
await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
await terminal.wait();
assert.match(shown, /24 99/);

await sandbox.files.makeDir("deep");
const change = Promise.withResolvers();
const watch = await sandbox.files.watchDir("deep", change.resolve);
await sandbox.files.write([{ path: "deep/一.txt", data: "one" }, { path: "deep/two.txt", data: "two" }]);
assert.equal((await change.promise).name, "一.txt");
await watch.stop();
assert.equal(await (await fetch(await sandbox.downloadUrl("deep/two.txt"))).text(), "two");

await sandbox.pause();
const [listed] = await Sandbox.list({ query: { metadata, state: ["paused"] } }).nextItems();
assert.equal(listed.sandboxId, sandbox.sandboxId);
assert.equal(await (await Sandbox.connect(sandbox.sandboxId)).files.read("deep/一.txt"), "one");

const sleeper = await sandbox.commands.run("sleep 100", { background: true });
await sandbox.kill();
await assert.rejects(sleeper.wait(), /killed or reached its end of life/);
assert.ok(await Volume.destroy(volume.volumeId));
console.log("done");
