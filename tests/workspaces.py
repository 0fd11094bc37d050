"""Small FlowJo workspaces for the tests, with one gate a sample."""

import re

STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0"
MATRIX = """
<transforms:spilloverMatrix prefix="Comp-" suffix="" name="own">
  <data-type:parameters>
    <data-type:parameter data-type:name="A"/><data-type:parameter data-type:name="B"/>
  </data-type:parameters>
  <transforms:spillover data-type:parameter="A">
    <transforms:coefficient data-type:parameter="A" transforms:value="1"/>
    <transforms:coefficient data-type:parameter="B" transforms:value="{spill}"/>
  </transforms:spillover>
  <transforms:spillover data-type:parameter="B">
    <transforms:coefficient data-type:parameter="A" transforms:value="0"/>
    <transforms:coefficient data-type:parameter="B" transforms:value="1"/>
  </transforms:spillover>
</transforms:spilloverMatrix>"""


def sample(uri, axis, lowest, count=-1, total=-1, gain=1, spill=None, began=""):
    """Return a sample whose population `gate` holds the events from `lowest` up on `axis`."""
    name = re.split(r"[/\\]", uri)[-1]
    return f"""
<Sample>
  <DataSet uri="{uri}"/>{MATRIX.format(spill=spill) if spill else ""}
  <Transformations>
    <transforms:linear transforms:minRange="0" transforms:maxRange="1024" gain="{gain}">
      <data-type:parameter data-type:name="{axis.removeprefix("Comp-")}"/>
    </transforms:linear>
  </Transformations>
  <Keywords><Keyword name="$BTIM" value="{began}"/></Keywords>
  <SampleNode name="{name}" count="{total}" sampleID="{uri}"><Subpopulations>
    <Population name="gate" owningGroup="" count="{count}"><Gate><gating:RectangleGate>
      <gating:dimension gating:min="{lowest}">
        <data-type:fcs-dimension data-type:name="{axis}"/>
      </gating:dimension>
    </gating:RectangleGate></Gate></Population>
  </Subpopulations></SampleNode>
</Sample>"""


def write_workspace(path, *samples):
    path.write_text(
        '<Workspace version="20.0" flowJoVersion="10.6.2" '
        f'xmlns:gating="{STANDARD}/gating" xmlns:data-type="{STANDARD}/datatypes" '
        f'xmlns:transforms="{STANDARD}/transformations">'
        f"<Groups/><SampleList>{''.join(samples)}</SampleList></Workspace>"
    )
    return path
