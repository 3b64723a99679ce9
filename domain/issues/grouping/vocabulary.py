"""The English words that the rules know. Text in other languages is grouped by its shapes alone."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words("""
    a about after again against all almost already also although always am an and another any anymore apparently are
    around as at be because been before being between both but by can could currently despite did do does doing due
    during each either even ever every for from further had has have having he her here his how however i if in instead
    into is it its itself just let likely may maybe me might more most much must my now of on once one only onto or
    other our own per perhaps please possibly probably quite rather really same shall she should simply since so some
    somehow still such than that the their them then there therefore these they this those though through thus to too
    until upon us very via was we were what when whenever where whereas whether which while who whose why will with
    within would yet you your s t ll ve re d m
""")

# How a report says that it saw something, which tells nothing about what it saw.
REPORTING_WORDS = _words("""
    appear appeared appears ask asked asking back call called calling came come comes coming contain contained contains
    display displayed displays gave get gets getting give given gives giving got happen happened happening happens keep
    keeps kept list listed lists look looked looking looks noticed observed occur occurred occurs reported reporting
    reports respond responded responds returned returning returns said saw say says see seeing seem seemed seems seen
    show showed showing shown shows tried try trying used using went yielded clearly consistently completely entirely
    unexpectedly suddenly actually fyi note sadly unfortunately today right obviously
""")

# Nouns for the parts of any exchange with a tool. They may be dropped in a rewording, but they may also be a subject.
GENERIC_NOUNS = _words("""
    api argument attribute bug data endpoint field issue output param parameter payload problem property request
    response result tool value
""")

# Words for one symptom. The first of each line stands for the rest.
SYMPTOMS = (
    "missing null none nil undefined absent empty blank omitted omits omit lacks lacking lack unpopulated nothing",
    "stale outdated old obsolete lagging lags lag behind frozen",
    "timeout timeouts hang hangs hung hanging",
    "wrong incorrect incorrectly wrongly inaccurate bad erroneous miscalculated inconsistent inconsistency mismatch"
    " mismatched mismatches disagree disagrees contradicts contradict discrepancy",
    "duplicate duplicates duplicated twice repeated repeats dupes",
    "slow slowly sluggish",
    "truncated truncates truncation clipped",
    "denied forbidden unauthorized unauthorised",
    "throttled ratelimited throttling",
    "zero zeros zeroes zeroed",
    "negative",
    "ignored ignores ignoring ignore disregards disregarded",
    "malformed garbled corrupt corrupted unparseable mangled",
)
SYNONYMS = (
    "fail failed fails failing failure failures error errors errored",
    "not no never cannot without unable",
    "percent pct percentage",
    "quantity qty",
    "fetch fetching fetched fetches retrieve retrieving retrieved",
    "parameter parameters param params argument arguments arg args",
    "sync synced syncing synchronised synchronized synchronisation synchronization",
)
# Symptoms of the call as a whole, which need no subject.
CALL_SYMPTOMS = _words("timeout slow throttled")
PHRASES = {
    "timeout": "timed out, times out, time out, timing out",
    "truncated": "cut off, cuts off, cut short",
    "throttled": "rate limit, rate limits, rate limited, rate limiting, too many requests",
    "missing": "not populated, not present, not included, not provided, not set, no value, no data, left out,"
    " not include, not provide, not returned, not return",
    "stale": "out of date, not updated, not updating, not update, not refreshed, not refreshing, not current,"
    " not been updated, not been refreshed",
    "wrong": "not match, not reconcile, not add up, not agree, not correct, not right, not accurate",
    "duplicate": "two times, more than once, multiple times, several times",
    "slow": "takes too long, took too long, takes forever, high latency",
    "ignored": "no effect, no difference, not apply, not respect, not honor, not honour,"
    " not applied, not respected, not honored, not honoured",
}
# Function words that change what is said when one takes the place of another.
OPPOSABLE = _words("from to into before after during until more most only all")
COPULAS = _words("is are was were")

NULLS = _words("null none nil undefined nan")
EMPTY = NULLS | _words("empty blank nothing value values")
LITERALS = _words("""
    true false two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty hundred thousand
    localhost monday tuesday wednesday thursday friday saturday sunday january february april june july august september
    october november december
""")
# Names, in spite of their digits.
STANDARDS = _words("""
    ipv4 ipv6 utf8 utf-8 utf16 utf-16 base64 md5 sha1 sha256 sha512 oauth2 s3 ec2 k8s i18n log4j h264 mp3 mp4 int32
    int64 float32 float64 x509 2fa
""")
# In capitals, but no ticker symbols.
ACRONYMS = _words("""
    adr api apr apy atr aum cagr cgt csv cusip dcf dns dps drp ebit ema eod eps etf ev fcf figi fx get gst html http
    https id ipo irr isin iso json ltm macd mcp mtd nav ohlc ohlcv pb pe peg pnl post ps put qtd roa roe roi roic rsi
    sedol sma sql ssl tcp tls ttl ttm twr url utc vwap wacc xirr xml yoy ytd ytm
""")
# These belong to the number beside them.
CALENDAR = _words("""
    mon tue tues wed thu thur thurs fri sat sun jan feb mar march apr may jun jul aug sep sept oct nov dec
""")
UNITS = _words("""
    ns us µs ms msec msecs millis millisecond milliseconds microsecond microseconds nanosecond nanoseconds s sec secs
    second seconds m min mins minute minutes h hr hrs hour hours d day days week weeks month months year years b byte
    bytes k kb kib mb mib gb gib tb tib bps kbps mbps gbps hz khz mhz ghz percent million billion am pm utc gmt z pst
    pdt mst mdt cst cdt est edt cet cest bst ist jst aest aedt usd eur gbp aud cad jpy chf cny inr nzd
""")

# Nouns that a name follows, in any letter case: "for user alice", "in bucket invoices".
NAMING_NOUNS = _words("""
    user username tenant org workspace host hostname pod container bucket repo repository branch namespace topic
    interface named id
""")
# These as often lead another noun, as in "account balance", so the name must look like one: "account Acme".
NAMED_THINGS = NAMING_NOUNS | _words("""
    login account customer organization organisation owner author sender recipient server node cluster region zone
    channel queue database project team client device ticker symbol portfolio city company
""")
# ...and those whose value is a name only when quoted: "query 'red shoes'".
QUOTED_THINGS = NAMED_THINGS | _words("""
    query search term keyword title text string input value entry file folder directory document page task job service
    process product item order session tag label name called matching near subject event app application package
""")
PEOPLE = _words("author customer employee member owner recipient sender user")
# In a program's message, these may be followed by a name too: "sent to queue orders".
RESOURCES = (
    NAMED_THINGS
    | PEOPLE
    | _words("""
    alias app application backend bridge cache collection consumer daemon dataset deployment dev directory disk domain
    drive environment folder group image instance job keyspace machine mailbox network partition peer pipeline
    pool printer process profile program realm role room secret service shard share site space stack stream subnet
    task unit vm volume worker workflow
""")
)
# What "for NAME" follows: at once, or anywhere in a message about signing in.
SOUGHT = _words("results matches search searching searched")
SIGNING_IN = _words("password passwords publickey login logon auth authentication credentials attempts session")
# What "by" follows when a field or a cause comes next, and not a person.
NOT_DONE_BY = _words("sorted ordered grouped filtered indexed keyed partitioned caused divided multiplied replaced")
# A text with one of these speaks of data or code, and an unknown word in it is likely to be the field at fault.
ABOUT_DATA = _words("""
    argument arguments attribute attributes column columns enum expected field fields i integer must param parameter
    parameters params properties property required returned returns schema should string type validation
""")
# What these name, quoted or not, is part of a program and so of the fault.
CODE_NOUNS = _words("""
    class constraint enum import library method module plugin reading relation setting symbol token variable
""")
# What was done, and how things stand. Two messages that differ in one of these say different things.
STATES = _words("""
    abort accept active add alert alive allow attach available begin bind block broken build busy cancel check clean
    clear close commit complete connect crash create critical dead debug delete deny detach dirty disable disconnect
    done down drop enable end enter exit fatal fetch finish flush free full halt healthy high idle inactive info init
    insert invalid join kill leave listen load lock lost low mount new normal notice off offline ok okay online open out
    panic pause poll post pull push put read ready reboot receive recv refresh reject release reload remove rename reset
    restart restore resume retry rollback run save seek select send sent set shutdown sleep start stat stop stuck
    success successful suspend sync took trace unavailable unhealthy unknown unlock unmount unreachable up update
    upgrade valid wait wake warn warning write
""")
# Parts of a system, which follow a resource as often as a name does: "in database backup".
PARTS = _words("""
    admin agent audit backlog backup batch buffer bus call chain channel check checkpoint cleanup clock console context
    cycle daemon deadlock default download engine entry event export failover file frame gateway graph handshake heap
    heartbeat hook host import index job journal kernel layer layout leak lease library lifecycle loop map mesh module
    network overflow packet page phase pipeline plane probe process protocol proxy queue range recovery registry replica
    report route rule runtime scan schema scope script service signal snapshot source space stack stage step storage
    store stream switch system table target task thread timer topology traffic transfer tree underflow upload window
""")
# What follows a named thing without being its name: "user email", "server error".
ATTRIBUTES = _words("""
    access activity address age agent allocation amount avatar balance bio birthday capacity certificate city class code
    config configuration connection cost count country creation credentials currency date depth description details down
    email environment exists found full gain group groups health history holdings id identifier ids index info input ip
    key label language length level limit link list locale location lock log login lookup loss members memory message
    metadata mode name names not notes number off offline ok online open out password path permission permissions phone
    plan policy pool port preferences price profile quota ready record return role roles search session settings setup
    shutdown side size socket start startup state stats status stop summary tier time timezone title token total type
    unavailable unknown unreachable up update url usage version weight busy closed lost reset sent invalid
""")
# Keys whose value says which fault this is, so that "reason=timeout" is not "reason=denied".
FAULT_KEYS = _words("""
    action argument arguments attribute cause code column command constraint detail details err errno error errors event
    exception failed failure fault field fields function key kind message method missing msg op operation option outcome
    param parameter property reason result state status table tool type warning
""")

TOP_LEVEL_DOMAINS = _words("""
    com net org edu gov mil int io ai co dev app cloud biz local localdomain internal lan corp svc example test invalid
    ar at au be br ca ch cn cz de dk es eu fi fr hk ie il in it jp kr me mx nl no nz pl pt ru se sg tr tv tw ua uk us vn
    za
""")
# These end field names too, so they count only from three labels.
WORDLIKE_DOMAINS = _words("info name online pro shop site store tech top xyz home")
FILE_EXTENSIONS = _words("""
    bak bin c cc cfg conf cpp cs css csv dat db dll doc docx exe gif go gz h htm html ini jar java jpeg jpg js json
    jsonl jsx kt lock log md mov parquet pdf php pid plist png ppt pptx properties py rb rs service sh so sock socket
    sql svg swift sys tar tgz timer tmp toml ts tsv tsx txt wav webp xls xlsx xml yaml yml zip
""")
# How the title of a task begins.
TASK_VERBS = _words("""
    add backport bump cherry-pick cherrypick deprecate document downgrade drop fix migrate port prepare publish release
    remove replace revert support switch update upgrade use
""")
PACKAGE_ROOTS = _words("com org net io java javax sun android androidx")

# Keys of an observed value: those that hold an error, those that may, those that name a field, and the commonplace.
ERROR_KEYS = _words("code err errno error errors exception")
MESSAGE_KEYS = _words("detail message msg reason status")
FIELD_KEYS = _words("attribute column field fields param parameter property")
ENVELOPE_KEYS = _words("""
    actual args arguments body content count data expected got id input items name observed ok output path payload raw
    received response result results success text time timestamp tool type url value values
""")
