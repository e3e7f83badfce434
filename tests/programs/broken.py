"""A node program that goes wrong in the way that its parameter `fault` names, at the first event."""

import json
import subprocess
import sys
import time

fault = None
for text in sys.stdin:
    line = json.loads(text)
    answer = "[]"
    if line["type"] == "init":
        fault = line["params"]["fault"]
        sleeper = [sys.executable, "-c", "import time; time.sleep(600)", "grandchild"]
        subprocess.Popen(sleeper, stdout=subprocess.DEVNULL, start_new_session=True)
        if fault == "no-flush":
            print(answer)
            continue
    elif line["type"] == "publish" and fault != "none":
        print("last words", file=sys.stderr, flush=True)
        if fault == "crash":
            sys.exit(3)
        if fault == "hang":
            time.sleep(600)
        answer = {
            "chatter": "hello there",
            "long": "x" * (17 << 20),
            "forged": '[{"type": "deliver", "id": 12345}]',
            "misspelt": '[{"type": "delivr", "id": 1}]',
            "huge": '[{"type": "metric", "name": "big", "value": 1e308}]',
            "two-lines": "[]\n[]",
            "stranger": '[{"type": "send", "to": [999]}]',
        }[fault]
    sys.stdout.write(answer + "\n")
    sys.stdout.flush()
