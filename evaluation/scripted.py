"""A scripted agent: hands in a stored answer through whichever surface it is offered.

Usage: scripted.py DESIGN ANSWER
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "plugins" / "python"))
from nx_eda import AgentRuntime

design, answer = sys.argv[1], Path(sys.argv[2]).read_text(encoding="utf-8")

with AgentRuntime(os.environ["NX_EDA_MCP_URL"]) as runtime:
    if "write_file" in runtime.tools():
        runtime.call("write_file", path=design, text=answer)
    else:
        experiment = runtime.experiment(runtime.call("describe")["experiment"])
        experiment.submit(patch={design: answer}).wait()
        experiment.select()
