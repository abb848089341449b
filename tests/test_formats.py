"""What each released format stored still opens. Never edit a sample here: add the next one."""

import struct
import zlib

from graphembed_service import drop_job, similar
from graphembed_service.store.runs import Runs
from tests.scratch import job

FORMAT_1 = """
CREATE (a:N {k: 'a', v: [0.5, 0.25]})-[:R]->(b:N {k: 'b', v: [1.0, -2.0]}),
  (b)-[:R]->(:N {k: 'c', v: [9.0, 9.0]}),
  (:_GraphEmbedJob {name: 'test', format: 1, paused: false, createdAt: datetime('2027-01-05'),
    lastStatus: 'succeeded', dataAsOf: datetime('2027-01-05')}),
  (:_GraphEmbedRun {id: 'one', job: 'test', format: 1, trigger: 'manual', status: 'succeeded',
    queuedAt: datetime('2027-01-05'), written: 2}),
  (:_GraphEmbedOutput {job: 'test', property: 'v', format: 1, run: 'one', completeRun: 'one',
    labels: ['N'], indexes: ['graphembed_test_v_N'], toleratedIndexes: [], space: '{}',
    geometry: 'cosine', dimensions: 2, halves: false, count: 2}),
  (:_GraphEmbedLedger {job: 'test', property: 'v', run: 'one', number: 0, ids: $ids, marks: $marks})
"""


def test_format_1_is_queried_refreshed_and_dropped_after_a_restore(db):
    marks = struct.pack("<2d", 0.5 * 1.000731 + 0.25, 1.000731 - 2)
    db(FORMAT_1, ids=zlib.compress(b"4:before:0\n4:before:1"), marks=marks)

    assert [match.key for match in similar(job(), db.database, "a").results] == ["c", "b"]
    counts = db.run().vectors
    assert (counts.written, counts.foreign) == (2, 1)
    assert Runs(db.database, "test").history(9)[-1]["id"] == "one"
    assert drop_job("test", db.database).values == 2
    assert db.values() == {"c": [9.0, 9.0]}
