-- A campaign.db of format version 1, as stridefuzz wrote it. It never changes.
PRAGMA application_id = 1397119537;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE corpus (number INTEGER PRIMARY KEY, program TEXT NOT NULL);
INSERT INTO "corpus" VALUES(1,'stridefuzz program 1
bind s0=3
bind s0=6
bind s0=5
input x0: float32[s0, 1] order=[1, 0] requires_grad
v0 = aten.squeeze.dims(x0, [1, 0])
output v0 tangent
');
INSERT INTO "corpus" VALUES(2,'stridefuzz program 1
bind s0=4 s1=6 s2=4
bind s0=6 s1=4 s2=2
input x0: bfloat16[s0, s1, s2, 6] order=[1, 3, 2, 0]
v0 = aten.new_zeros.default(x0, [6])
output v0
');
INSERT INTO "corpus" VALUES(3,'stridefuzz program 1
bind s0=4
bind s0=2
input x0: int32[s0, 1, s0] order=[0, 2, 1]
v0 = aten.new_zeros.default(x0, [x0.size(2)])
output v0
');
CREATE TABLE environments (
  id INTEGER PRIMARY KEY,
  torch TEXT NOT NULL,
  device TEXT NOT NULL,
  versions TEXT NOT NULL,  -- A JSON list of lines.
  UNIQUE (torch, device, versions));
INSERT INTO "environments" VALUES(1,'2.16.0+cu132','cpu','["PyTorch: 2.16.0+cu132 (3136e671b6655d0fc6b0ac390914ce030fdb473c)","Python: 3.11.7","Platform: Linux x86_64 glibc 2.36","CUDA: no device in use","CPU capability: AVX512","C++ compiler: g++ (Debian 12.2.0-14+deb12u1) 12.2.0"]');
CREATE TABLE features (bits INTEGER PRIMARY KEY);
INSERT INTO "features" VALUES(89063188473622718);
INSERT INTO "features" VALUES(809905778967521088);
INSERT INTO "features" VALUES(1072698195601949508);
INSERT INTO "features" VALUES(1582411334818889354);
INSERT INTO "features" VALUES(2744104552595304492);
INSERT INTO "features" VALUES(3300899890230190802);
INSERT INTO "features" VALUES(4398092580450828553);
INSERT INTO "features" VALUES(4625402382912351206);
INSERT INTO "features" VALUES(4651969748772649405);
INSERT INTO "features" VALUES(5193369699063451537);
INSERT INTO "features" VALUES(6614674983888366520);
INSERT INTO "features" VALUES(9196395436013819272);
INSERT INTO "features" VALUES(9221621674253203321);
CREATE TABLE files (
  finding TEXT NOT NULL REFERENCES findings,
  name TEXT NOT NULL,
  content BLOB NOT NULL,
  PRIMARY KEY (finding, name));
INSERT INTO "files" VALUES('new_zeros-escape-native','program.sfz',X'73747269646566757A7A2070726F6772616D20310A696E7075742078303A20666C6F617433325B325D0A7630203D206174656E2E6E65775F7A65726F732E64656661756C742878302C205B305D290A6F75747075742076300A666F756E64206E65775F7A65726F732D6573636170652D6E617469766520696E206E61746976650A');
INSERT INTO "files" VALUES('new_zeros-escape-native','repro.sfz',X'23206174656E2E6E65775F7A65726F732E64656661756C743A20746865206E617469766520706970656C696E652062616B65732061207265616C2074656E736F7220696E746F206974732067726170682E0A232073747269646566757A7A207265706C6179202D2D706970656C696E65206E6174697665202D2D64657669636520637075202D2D6661756C7420657363617065642D666163746F727920726570726F2E73667A0A73747269646566757A7A2070726F6772616D20310A696E7075742078303A20666C6F617433325B325D0A7630203D206174656E2E6E65775F7A65726F732E64656661756C742878302C205B305D290A6F75747075742076300A666F756E64206E65775F7A65726F732D6573636170652D6E617469766520696E206E61746976650A');
CREATE TABLE findings (
  id TEXT PRIMARY KEY,
  description TEXT NOT NULL,  -- JSON, as in summary.json.
  change TEXT NOT NULL CHECK (change IN ('new', 'regressed', 'fixed')),
  changed_in INTEGER NOT NULL,
  changed_on TEXT NOT NULL,
  tested_in INTEGER NOT NULL,
  failed_on TEXT NOT NULL,
  remark TEXT NOT NULL,
  found_at REAL NOT NULL,
  first_seen_s REAL NOT NULL,
  patterns TEXT NOT NULL,  -- A JSON list of what follows match= in known.txt.
  is_accepted INTEGER NOT NULL,
  link TEXT NOT NULL,
  note TEXT NOT NULL);
INSERT INTO "findings" VALUES('new_zeros-escape-native','{"title":"aten.new_zeros.default: the native pipeline bakes a real tensor into its graph","pipeline":"native","dynamic":false,"phase":"forward","kind":"escape","op":"aten.new_zeros.default","ops":1,"expected":"runs","actual":"Escape: a real tensor is baked into the graph (float32[0] strides [1])","repro":"findings/new_zeros-escape-native/repro.sfz","program":"findings/new_zeros-escape-native/program.sfz","witness":null,"issue":null,"caveat":false,"severity":"wrong values","stage":"native","rule":null,"raised_at":null,"condition":"with contiguous inputs; any float dtype","first_backend":null,"flaky":null,"minimising":{"checks":20,"seconds":0.008760604},"device":"cpu","inputs":[{"name":"x0","sizes":[2],"strides":[1],"offset":0,"class":"contiguous"}],"results":[]}','new',1,'2.16.0+cu132',1,'2.16.0+cu132','',1.79826120058675122254e+09,4.61,'["native/program-escape-native.ec7d/aten.new_zeros.default"]',0,'','');
CREATE TABLE origin (id TEXT NOT NULL);
INSERT INTO "origin" VALUES('bdcb1c47bba90a21');
CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  round INTEGER NOT NULL,
  command TEXT NOT NULL,
  seed TEXT NOT NULL,  -- It has 64 bits and no sign.
  started_at REAL NOT NULL,
  is_finished INTEGER NOT NULL,
  environment INTEGER NOT NULL REFERENCES environments,
  counts TEXT NOT NULL);
INSERT INTO "runs" VALUES('bdcb1c47bba90a21-1798261195.518795',1,'run','1',1.79826119551898527143e+09,1,1,'{"programs":3,"valid":3,"nodes":3,"unrepeatable":0,"programs_digest":"88e0c470a43f66ab","cpu_seconds":5.09,"operators":{"missing":[]},"pipelines":{"decomp":{"compared":3,"refused":0,"skipped":0,"calls":3},"native":{"compared":3,"refused":0,"skipped":0,"calls":3}},"known":[],"known_seconds":0.0}');
CREATE TABLE samples (
  run TEXT NOT NULL REFERENCES runs,
  at REAL NOT NULL,
  cpu_seconds REAL NOT NULL,
  cells INTEGER NOT NULL,
  pairs INTEGER NOT NULL,
  PRIMARY KEY (run, at)) WITHOUT ROWID;
INSERT INTO "samples" VALUES('bdcb1c47bba90a21-1798261195.518795',1.79826120058889389035e+09,4.91,3,0);
INSERT INTO "samples" VALUES('bdcb1c47bba90a21-1798261195.518795',1798261200.68247,5.09,4,0);
CREATE TABLE tallies (
  origin TEXT NOT NULL,
  subject TEXT NOT NULL,
  measure TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (origin, subject, measure)) WITHOUT ROWID;
INSERT INTO "tallies" VALUES('bdcb1c47bba90a21','aten.new_zeros.default','contiguous',2);
INSERT INTO "tallies" VALUES('bdcb1c47bba90a21','aten.new_zeros.default','permuted',2);
INSERT INTO "tallies" VALUES('bdcb1c47bba90a21','aten.squeeze.dims','contiguous',2);
INSERT INTO "tallies" VALUES('bdcb1c47bba90a21','new_zeros-escape-native','hits',2);
COMMIT;
