"""A program for E2B, with nothing of Roost in it. Run `eval "$(roost env)"` first."""

from e2b import Sandbox

with Sandbox.create(timeout=300) as sandbox:
    sandbox.files.write("orders.csv", "tea,250\ncake,400\ntea,250\n")
    counted = sandbox.commands.run("cut -d, -f1 orders.csv | sort | uniq -c > report.txt; wc -l < report.txt")
    print(counted.stdout.strip(), "products")

    sandbox.pause()
    resumed = Sandbox.connect(sandbox.sandbox_id)
    print(resumed.files.read("report.txt"))
