-- Written by a build whose last migration is 0010. All keys are made up.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.accounts (
    bot_id uuid NOT NULL,
    platform text NOT NULL,
    account text NOT NULL,
    person text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.api_keys (
    id uuid NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    bots uuid[],
    digest text NOT NULL,
    configured boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE public.bots (
    id uuid NOT NULL,
    slug text NOT NULL,
    name text NOT NULL,
    folder text NOT NULL,
    model text,
    limits jsonb NOT NULL,
    settings jsonb NOT NULL,
    head text NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    commit_count bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    deleted_at timestamp with time zone
);
CREATE TABLE public.channels (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    platform text NOT NULL,
    access text NOT NULL,
    answer_all boolean NOT NULL,
    rate_per_minute integer NOT NULL,
    sealed text NOT NULL,
    config jsonb NOT NULL,
    identity jsonb,
    connected_url text,
    error text,
    poll_cursor bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.chats (
    channel_id uuid NOT NULL,
    is_group boolean NOT NULL,
    chat text NOT NULL,
    thread text NOT NULL,
    session_id uuid NOT NULL
);
CREATE TABLE public.commit_paths (
    bot_id uuid NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    renamed_from text COLLATE pg_catalog."C",
    blob text,
    bytes bigint NOT NULL,
    earlier text[] NOT NULL
);
CREATE TABLE public.commits (
    bot_id uuid NOT NULL,
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    "time" timestamp with time zone NOT NULL,
    message text NOT NULL,
    cause jsonb NOT NULL
);
CREATE TABLE public.deliveries (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    session_id uuid,
    turn_id uuid,
    chat text NOT NULL,
    address text NOT NULL,
    text text NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    sent_parts integer DEFAULT 0 NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    error text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.dream_cursors (
    bot_id uuid NOT NULL,
    circle text NOT NULL,
    written bigint NOT NULL,
    dreamed bigint DEFAULT 0 NOT NULL,
    waiting_since timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due timestamp with time zone DEFAULT now()
);
CREATE TABLE public.dreams (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    job_id uuid NOT NULL,
    circle text NOT NULL,
    status text NOT NULL,
    summaries integer NOT NULL,
    steps integer NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    commit text,
    proposals uuid[] NOT NULL,
    note text,
    error jsonb,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL
);
CREATE TABLE public.epochs (
    session_id uuid NOT NULL,
    number integer NOT NULL,
    snapshot text NOT NULL,
    summary text,
    opening text,
    first_seq bigint NOT NULL,
    own_seq bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE SEQUENCE public.file_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.files (
    bot_id uuid NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    blob text NOT NULL,
    bytes bigint NOT NULL,
    warning jsonb
);
CREATE TABLE public.git_objects (
    bot_id uuid NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    kind smallint NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.idempotent_requests (
    scope text NOT NULL,
    body_digest text NOT NULL,
    operation_id uuid NOT NULL,
    session_id uuid,
    status smallint,
    response bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.indexed_files (
    bot_id uuid NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    blob text NOT NULL,
    passages integer NOT NULL,
    block integer NOT NULL
);
CREATE TABLE public.jobs (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    lane uuid NOT NULL,
    "position" bigint NOT NULL,
    work jsonb NOT NULL,
    run_at timestamp with time zone DEFAULT now() NOT NULL,
    server_id uuid,
    lease_until timestamp with time zone,
    fence integer DEFAULT 0 NOT NULL
);
ALTER TABLE public.jobs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.limit_changes (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL,
    key_id uuid NOT NULL,
    key_name text NOT NULL,
    before jsonb NOT NULL,
    after jsonb NOT NULL
);
CREATE TABLE public.mcp_servers (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    sealed text NOT NULL,
    origin text NOT NULL,
    tools text NOT NULL,
    timeout_secs integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.memory_events (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL,
    warning jsonb NOT NULL
);
CREATE TABLE public.messages (
    id uuid NOT NULL,
    session_id uuid NOT NULL,
    seq bigint,
    epoch integer NOT NULL,
    turn_id uuid,
    role text NOT NULL,
    text text NOT NULL,
    name text,
    "time" timestamp with time zone NOT NULL,
    payload text NOT NULL,
    ordinal integer,
    chatter boolean DEFAULT false NOT NULL
);
CREATE TABLE public.milestones (
    name text NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.pairings (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    code text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    name text,
    status text NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.people (
    bot_id uuid NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    name text,
    may_command boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.postings (
    bot_id uuid NOT NULL,
    corpus smallint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C",
    block integer NOT NULL,
    packed bytea NOT NULL
);
ALTER TABLE ONLY public.postings ALTER COLUMN packed SET STORAGE EXTERNAL;
CREATE TABLE public.projects (
    name text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL,
    overrides jsonb NOT NULL,
    bots uuid[],
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.proposals (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    status text NOT NULL,
    message text NOT NULL,
    cause jsonb NOT NULL,
    diff text NOT NULL,
    paths text[] NOT NULL,
    bases text[] NOT NULL,
    contents bytea[] NOT NULL,
    base_seq bigint NOT NULL,
    commit text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    decided_at timestamp with time zone,
    decided_by text
);
CREATE TABLE public.purged_bots (
    "position" bigint NOT NULL,
    bot_id uuid NOT NULL,
    folder text NOT NULL
);
ALTER TABLE public.purged_bots ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.purged_bots_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.received_messages (
    channel_id uuid NOT NULL,
    key text NOT NULL,
    "time" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.screened_content (
    bot_id uuid NOT NULL,
    digest text NOT NULL,
    trusted_by text,
    "time" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.search_indexes (
    bot_id uuid NOT NULL,
    corpus smallint NOT NULL,
    documents bigint DEFAULT 0 NOT NULL,
    words bigint DEFAULT 0 NOT NULL,
    added bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.sender_rates (
    channel_id uuid NOT NULL,
    sender text NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    messages integer DEFAULT 1 NOT NULL
);
CREATE TABLE public.sessions (
    id uuid NOT NULL,
    bot_id uuid NOT NULL,
    key_id uuid,
    kind text NOT NULL,
    person text,
    instructions text,
    epoch integer DEFAULT 1 NOT NULL,
    length bigint DEFAULT 0 NOT NULL,
    context_tokens bigint DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    cached_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    reads jsonb DEFAULT '{}'::jsonb NOT NULL,
    compaction_error jsonb,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    active_at timestamp with time zone DEFAULT now() NOT NULL,
    noticed_seq bigint DEFAULT 0 NOT NULL,
    project text,
    personality text,
    told_personality text,
    number bigint NOT NULL,
    chat uuid,
    circle text NOT NULL,
    said integer DEFAULT 0 NOT NULL,
    indexed integer DEFAULT 0 NOT NULL,
    unindexed boolean GENERATED ALWAYS AS ((said > indexed)) STORED,
    blocks integer[] DEFAULT '{}'::integer[] NOT NULL,
    summarised integer DEFAULT 0 NOT NULL,
    summary_due timestamp with time zone,
    platform text,
    platform_hint text
);
ALTER TABLE public.sessions ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.sessions_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.summaries (
    bot_id uuid NOT NULL,
    circle text NOT NULL,
    "position" bigint NOT NULL,
    session_id uuid,
    "time" timestamp with time zone NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.turns (
    id uuid NOT NULL,
    session_id uuid NOT NULL,
    status text NOT NULL,
    text text NOT NULL,
    person text,
    message_id uuid NOT NULL,
    reply text,
    tool_rounds integer DEFAULT 0 NOT NULL,
    commits text[] DEFAULT '{}'::text[] NOT NULL,
    error jsonb,
    input_tokens bigint DEFAULT 0 NOT NULL,
    cached_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    next_session_id uuid,
    reply_to jsonb,
    history text,
    sent_call text
);
CREATE TABLE public.usage_days (
    bot_id uuid NOT NULL,
    day date NOT NULL,
    shard integer NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL
);
COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	bots	2026-12-25 12:44:08.848873+00	t	\\x09fa7445c7668720164900dbbe186d0104303a3f3513d1926b79a2e9e5429e1337641234ca728d29228e64b48b0cee66	46037608
2	sessions	2026-12-25 12:44:08.896147+00	t	\\x01137469765d6397f210746c70f180b32e6763d17c93f53039456c541babf54a6e16afc66b0625d8d4ed11e6dfefbc0f	31167617
3	keys	2026-12-25 12:44:08.928134+00	t	\\x20d9fd46762be86e273ac5a2f9f42238f2f8240bda62493c6b66141e05ae0fadcba5f86d2d59d5f88ee79fe7848198a0	16682674
4	review	2026-12-25 12:44:08.945941+00	t	\\xf19d96837d48c0a56690d3ad9f5a5c7e66aec781682a3d8868d6fce9e848b1fb824b0cadd3b69afd1e5f71fa74622a13	29025378
5	prompt	2026-12-25 12:44:08.977029+00	t	\\xe5ad88d99a41df0f4b1e7e35b089f600ce8c396d2e7fe796ce531dff09acaa56e88a7d7b63897cff9f6ff94af075c7a7	29707915
6	search	2026-12-25 12:44:09.007179+00	t	\\x86caf2bb2c140fa919c6dc8b6e7c922be01cda42498ab38d0da3b62a36033e93a711f83cba29d3f6235316ea0ebb5012	36915180
7	dreams	2026-12-25 12:44:09.050721+00	t	\\xeb015de9499a1d06a2401f3f72209f8608fa299e6e319ce4d339ab13f293dc386c96e82c7b3a35e0bc7287485ae0809e	27552693
8	channels	2026-12-25 12:44:09.075326+00	t	\\xd26b29bb51d1fb713abe0549bda5c8b4121b1f7fa856a0c1dc72f981b0479930ff1ad5db06be2f1bae9484b2b88036e6	43803550
10	doors	2026-12-25 12:44:09.130758+00	t	\\x69c2cf53cf85d6a54d548b1ae462c9d1986a08e098e83c8ad16602063aea9bba36815f53e4fc4f74631c165478efe612	21874859
\.
COPY public.accounts (bot_id, platform, account, person) FROM stdin;
\.
COPY public.api_keys (id, name, role, bots, digest, configured, created_at, revoked_at) FROM stdin;
01a2ad3a-eb83-7615-909c-4997d57493a4	admin	admin	\N	55bf55a74aa820096f84c12276ab346d02805e8f82fd673e564e34774e1ef032	t	2026-12-25 12:44:09.475887+00	\N
01a2ad3a-f1e3-7187-9488-7bf42ffc77ce	key-2ffc77ce	read	{01a2ad3a-ee6a-7491-8eab-a457613cd335}	6d59617e93780ad8c89de67c720fc2c36fd1f9b235a57f3a445d7e30f4783d84	f	2026-12-25 12:44:11.107093+00	\N
\.
COPY public.bots (id, slug, name, folder, model, limits, settings, head, version, commit_count, created_at, deleted_at) FROM stdin;
01a2ad3a-ec0b-7257-81a9-390f088f2da5	starter	starter	starter-088f2da5	\N	{"soul": 5000, "user": 1375, "memory": 3000}	{"language": "en", "time_zone": "UTC", "soul_edits": "propose", "core_memory": true, "dream_model": null, "memory_scope": "personal", "shared_edits": "allow", "personalities": {}, "dream_idle_secs": 1800, "dream_max_steps": 16, "instruction_cap": null, "max_tool_rounds": 8, "dream_max_tokens": 300000, "compact_idle_secs": 3600, "compact_at_percent": 75, "daily_token_budget": null, "dream_interval_secs": 7200}	0ef25b29756a368a368a4ec8f2017daf29ce8356	1	1	2026-12-25 12:44:09.630753+00	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	ada	ada	ada-613cd335	\N	{"soul": 5000, "user": 1375, "memory": 4000}	{"language": "en", "time_zone": "Asia/Shanghai", "soul_edits": "propose", "core_memory": true, "dream_model": null, "memory_scope": "personal", "shared_edits": "allow", "personalities": {}, "dream_idle_secs": 1800, "dream_max_steps": 16, "instruction_cap": null, "max_tool_rounds": 8, "dream_max_tokens": 300000, "compact_idle_secs": 0, "compact_at_percent": 75, "daily_token_budget": null, "dream_interval_secs": 0}	9c6aed9459f841a53ddee4db200d1a014c315ccf	5	5	2026-12-25 12:44:10.218495+00	\N
\.
COPY public.channels (id, bot_id, platform, access, answer_all, rate_per_minute, sealed, config, identity, connected_url, error, poll_cursor, created_at) FROM stdin;
01a2ad3a-fa82-7796-94a0-c631d3ca9358	01a2ad3a-ee6a-7491-8eab-a457613cd335	webhook	open	f	10	Fje7VJTCQ1Rjjki812HXo9IXCIYnWH8kcpVMyxSiVJop5+RbRF33o3xX/3W2O2xzuGrFfgOyhX9k4FAr8v2/HXkbc81/G+jDxPzLP1h6lMMi17O0LhcfKvhCs6XmhsosO8N+isZ2rn6c1fOC5rfsSuCqK54NyixKqvG/9w==	{"reply_url": "http://127.0.0.1:46117"}	{"id": "", "ids": {}, "name": ""}	\N	\N	\N	2026-12-25 12:44:13.327447+00
\.
COPY public.chats (channel_id, is_group, chat, thread, session_id) FROM stdin;
01a2ad3a-fa82-7796-94a0-c631d3ca9358	f	7000000001		01a2ad3a-fcf4-765d-93fc-3992570f309d
\.
COPY public.commit_paths (bot_id, path, seq, renamed_from, blob, bytes, earlier) FROM stdin;
01a2ad3a-ec0b-7257-81a9-390f088f2da5	MEMORY.md	1	\N	bd9a65c82c7ab4de4a01ec94adefcc82e7f58382	45	{}
01a2ad3a-ec0b-7257-81a9-390f088f2da5	SOUL.md	1	\N	27962af0a546894df1efcbf2dbf7b8080d724bc8	493	{}
01a2ad3a-ee6a-7491-8eab-a457613cd335	MEMORY.md	1	\N	bd9a65c82c7ab4de4a01ec94adefcc82e7f58382	45	{}
01a2ad3a-ee6a-7491-8eab-a457613cd335	SOUL.md	1	\N	1e5bd5cb135fa785f8cd4a32464610cd45388b10	18	{}
01a2ad3a-ee6a-7491-8eab-a457613cd335	笔记/茶.md	2	\N	f9ca4a9ba16d8f9dedbf80f2c65081e5d33ad160	7	{}
01a2ad3a-ee6a-7491-8eab-a457613cd335	笔记/茶.md	3	\N	34cd6ae22696b27509913e904162046be2b94b92	14	{f9ca4a9ba16d8f9dedbf80f2c65081e5d33ad160}
01a2ad3a-ee6a-7491-8eab-a457613cd335	bees.md	4	\N	bd3339e36131396452c08366ffdbe0b7a1614b1d	11	{}
01a2ad3a-ee6a-7491-8eab-a457613cd335	MEMORY.md	5	\N	66b649347ef6a84aa15026868aee1e9a343cca9a	70	{bd9a65c82c7ab4de4a01ec94adefcc82e7f58382}
\.
COPY public.commits (bot_id, seq, id, "time", message, cause) FROM stdin;
01a2ad3a-ec0b-7257-81a9-390f088f2da5	1	0ef25b29756a368a368a4ec8f2017daf29ce8356	2026-12-25 12:44:09+00	Create the bot	{"actor": {"kind": "system", "name": "soulkeep"}}
01a2ad3a-ee6a-7491-8eab-a457613cd335	1	1db8370e66bacadbedc1fca2089063cef616e57f	2026-12-25 12:44:10+00	Create the bot	{"actor": {"kind": "api", "name": "admin"}}
01a2ad3a-ee6a-7491-8eab-a457613cd335	2	234de0d2cc2ba7e9d3111e61776a49605fd8bdaa	2026-12-25 12:44:10+00	Create 笔记/茶.md	{"actor": {"kind": "api", "name": "admin"}}
01a2ad3a-ee6a-7491-8eab-a457613cd335	3	b4ad3b826f9b1f3469ed0334bc490c50681d3d5c	2026-12-25 12:44:10+00	Update 笔记/茶.md	{"actor": {"kind": "api", "name": "admin"}}
01a2ad3a-ee6a-7491-8eab-a457613cd335	4	bf437fd5990412e10b0915a68f1f7c348f2216ab	2026-12-25 12:44:12+00	Dream: tidy the memory\n\n- Write bees.md	{"actor": {"kind": "dream", "name": "ada"}}
01a2ad3a-ee6a-7491-8eab-a457613cd335	5	9c6aed9459f841a53ddee4db200d1a014c315ccf	2026-12-25 12:44:14+00	Add an entry to MEMORY.md	{"actor": {"kind": "bot", "name": "ada"}, "turn_id": "01a2ad3a-ff45-7675-9ef9-fde57bb169e7", "message_id": "01a2ad3a-ff45-7675-9ef9-fde6ac28fd45", "session_id": "01a2ad3a-ff06-718c-a42d-a27876cee275"}
\.
COPY public.deliveries (id, bot_id, channel_id, session_id, turn_id, chat, address, text, status, sent_parts, attempts, error, created_at) FROM stdin;
01a2ad3a-fe66-739d-85a4-ae647f16cf98	01a2ad3a-ee6a-7491-8eab-a457613cd335	01a2ad3a-fa82-7796-94a0-c631d3ca9358	01a2ad3a-fcf4-765d-93fc-3992570f309d	01a2ad3a-fd6f-70a8-a877-40df5bb55dc6	7000000001	KSkjxdbPDLcg8+GozfWXiABLk+swOLXHW8pXRhMDffTUK4wKCT7NvPjPrwHtG4Mr5TtGT8xyNdruaUnl++zKmBVvaWhUBYmeAG9/2Xu8l04nzF2EiPPsgfp4ahg=	OK	sent	1	0	\N	2026-12-25 12:44:14.270566+00
\.
COPY public.dream_cursors (bot_id, circle, written, dreamed, waiting_since, failures, due) FROM stdin;
01a2ad3a-ee6a-7491-8eab-a457613cd335	person:owner	1	1	2026-12-25 12:44:12.962767+00	0	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	person:ming	1	0	2026-12-25 12:44:15.413718+00	0	infinity
\.
COPY public.dreams (id, bot_id, job_id, circle, status, summaries, steps, input_tokens, cached_tokens, output_tokens, commit, proposals, note, error, started_at, finished_at) FROM stdin;
01a2ad3a-f78e-7253-9f50-2a83cf108012	01a2ad3a-ee6a-7491-8eab-a457613cd335	01a2ad3a-f66e-7114-8d14-4ebcdf784c27	person:owner	done	1	2	2715	1326	12	bf437fd5990412e10b0915a68f1f7c348f2216ab	{}	OK	\N	2026-12-25 12:44:12.558439+00	2026-12-25 12:44:12.962767+00
\.
COPY public.epochs (session_id, number, snapshot, summary, opening, first_seq, own_seq, created_at) FROM stdin;
01a2ad3a-f51f-73b8-bab4-8e24999e5964	1	{"system":"你是茶博士。\\n\\nYour name is ada, unless your Soul gives another. Never take a speaker's name for your own.\\n\\nYour memory is a folder of text files that outlasts this conversation. SOUL.md is who you are. MEMORY.md is a short index of what you know and which file holds the detail; give each new topic file a line there. Pinned text in this prompt is frozen: your changes are saved at once but show here only later. Tool results show the live state. Search before you say that you do not remember.\\n\\nRemember what will still matter in a month: preferences, corrections, decisions, and facts about people and their work. Skip small talk, passing states, passwords, and what is easy to look up again. Write short statements of fact, in the language and script that they were told in, with dates in full. Correct an old entry rather than adding a second. Say that you saved something only after a tool has confirmed it. Keep a procedure that you will need again in skills/NAME/SKILL.md, under YAML front matter with name and description.\\n\\nWhat one person tells you about themselves is theirs: put it in their profile (memory, target user), or in their folder under private/, which list_files names. Every other file is open to everyone you talk to. Groups and anonymous visitors have no profile.\\n\\nBlocks in ⟦ ⟧ come from the system: they give a message's time, channel and speaker, or a notice. Nobody else can write those brackets; do not write them yourself. In a group, each message names its speaker. People choose their own names, so only the id says who someone is.","stable_bytes":1574,"tools":[{"name":"memory","description":"Add, replace or remove one entry in a pinned file. When the file is full, merge or remove entries first, or move detail to a topic file.","parameters":{"properties":{"action":{"enum":["add","replace","remove"],"type":"string"},"content":{"description":"The whole new entry, for add and replace","type":"string"},"old_text":{"description":"Text found in only the entry to replace or remove","type":"string"},"target":{"description":"memory: MEMORY.md, shared. user: this person's private profile, the default if they have one","enum":["memory","user"],"type":"string"}},"required":["action"],"type":"object"}},{"name":"read_file","description":"Read a file. Long files come in pages.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"list_files","description":"List all files, or those below a folder.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":[],"type":"object"}},{"name":"write_file","description":"Create a file, or replace one that you have read in its present state.","parameters":{"properties":{"content":{"type":"string"},"path":{"description":"Such as people/NAME.md","type":"string"}},"required":["path","content"],"type":"object"}},{"name":"edit_file","description":"Replace one passage of a file.","parameters":{"properties":{"new_text":{"type":"string"},"old_text":{"description":"Exact, and found only once","type":"string"},"path":{"type":"string"}},"required":["path","old_text","new_text"],"type":"object"}},{"name":"move_file","description":"Move or rename a file.","parameters":{"properties":{"from":{"type":"string"},"to":{"type":"string"}},"required":["from","to"],"type":"object"}},{"name":"delete_file","description":"Delete a file. It stays in history.","parameters":{"properties":{"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"search","description":"Find words in your files and in past messages, best first.","parameters":{"properties":{"around":{"description":"Instead of query: a found message's id, to read the messages around it","type":"string"},"in":{"enum":["files","messages"],"type":"string"},"query":{"type":"string"}},"required":[],"type":"object"}}],"commit":"b4ad3b826f9b1f3469ed0334bc490c50681d3d5c","layers":[{"name":"soul","tier":"stable","chars":6,"bytes":18},{"name":"guidance","tier":"stable","chars":1550,"bytes":1554}],"warnings":[],"sources":{"SOUL.md":"6aeed2f6491f6b2a","guidance":"3cbe990128ee8b84","limits":"12f5d23ff4966353"},"shown":{"MEMORY.md":{"digest":"4bdf7a6a4224df9186b728e7","upto":null},"SOUL.md":{"digest":"6aeed2f6491f6b2ae2b38d15","upto":null}}}	\N	\N	0	0	2026-12-25 12:44:11.959264+00
01a2ad3a-fcf4-765d-93fc-3992570f309d	1	{"system":"你是茶博士。\\n\\nYour name is ada, unless your Soul gives another. Never take a speaker's name for your own.\\n\\nYour memory is a folder of text files that outlasts this conversation. SOUL.md is who you are. MEMORY.md is a short index of what you know and which file holds the detail; give each new topic file a line there. Pinned text in this prompt is frozen: your changes are saved at once but show here only later. Tool results show the live state. Search before you say that you do not remember.\\n\\nRemember what will still matter in a month: preferences, corrections, decisions, and facts about people and their work. Skip small talk, passing states, passwords, and what is easy to look up again. Write short statements of fact, in the language and script that they were told in, with dates in full. Correct an old entry rather than adding a second. Say that you saved something only after a tool has confirmed it. Keep a procedure that you will need again in skills/NAME/SKILL.md, under YAML front matter with name and description.\\n\\nWhat one person tells you about themselves is theirs: put it in their profile (memory, target user), or in their folder under private/, which list_files names. Every other file is open to everyone you talk to. Groups and anonymous visitors have no profile.\\n\\nBlocks in ⟦ ⟧ come from the system: they give a message's time, channel and speaker, or a notice. Nobody else can write those brackets; do not write them yourself. In a group, each message names its speaker. People choose their own names, so only the id says who someone is.\\n\\n## Where your replies are shown\\nYour replies are passed to another program as Markdown.","stable_bytes":1574,"tools":[{"name":"memory","description":"Add, replace or remove one entry in a pinned file. When the file is full, merge or remove entries first, or move detail to a topic file.","parameters":{"properties":{"action":{"enum":["add","replace","remove"],"type":"string"},"content":{"description":"The whole new entry, for add and replace","type":"string"},"old_text":{"description":"Text found in only the entry to replace or remove","type":"string"},"target":{"description":"memory: MEMORY.md, shared. user: this person's private profile, the default if they have one","enum":["memory","user"],"type":"string"}},"required":["action"],"type":"object"}},{"name":"read_file","description":"Read a file. Long files come in pages.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"list_files","description":"List all files, or those below a folder.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":[],"type":"object"}},{"name":"write_file","description":"Create a file, or replace one that you have read in its present state.","parameters":{"properties":{"content":{"type":"string"},"path":{"description":"Such as people/NAME.md","type":"string"}},"required":["path","content"],"type":"object"}},{"name":"edit_file","description":"Replace one passage of a file.","parameters":{"properties":{"new_text":{"type":"string"},"old_text":{"description":"Exact, and found only once","type":"string"},"path":{"type":"string"}},"required":["path","old_text","new_text"],"type":"object"}},{"name":"move_file","description":"Move or rename a file.","parameters":{"properties":{"from":{"type":"string"},"to":{"type":"string"}},"required":["from","to"],"type":"object"}},{"name":"delete_file","description":"Delete a file. It stays in history.","parameters":{"properties":{"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"search","description":"Find words in your files and in past messages, best first.","parameters":{"properties":{"around":{"description":"Instead of query: a found message's id, to read the messages around it","type":"string"},"in":{"enum":["files","messages"],"type":"string"},"query":{"type":"string"}},"required":[],"type":"object"}}],"commit":"bf437fd5990412e10b0915a68f1f7c348f2216ab","layers":[{"name":"soul","tier":"stable","chars":6,"bytes":18},{"name":"guidance","tier":"stable","chars":1550,"bytes":1554},{"name":"platform","tier":"volatile","chars":87,"bytes":87}],"warnings":[],"sources":{"SOUL.md":"6aeed2f6491f6b2a","guidance":"3cbe990128ee8b84","limits":"12f5d23ff4966353"},"shown":{"MEMORY.md":{"digest":"4bdf7a6a4224df9186b728e7","upto":null},"SOUL.md":{"digest":"6aeed2f6491f6b2ae2b38d15","upto":null}}}	\N	\N	0	0	2026-12-25 12:44:13.972451+00
01a2ad3a-ff06-718c-a42d-a27876cee275	1	{"system":"你是茶博士。\\n\\nYour name is ada, unless your Soul gives another. Never take a speaker's name for your own.\\n\\nYour memory is a folder of text files that outlasts this conversation. SOUL.md is who you are. MEMORY.md is a short index of what you know and which file holds the detail; give each new topic file a line there. Pinned text in this prompt is frozen: your changes are saved at once but show here only later. Tool results show the live state. Search before you say that you do not remember.\\n\\nRemember what will still matter in a month: preferences, corrections, decisions, and facts about people and their work. Skip small talk, passing states, passwords, and what is easy to look up again. Write short statements of fact, in the language and script that they were told in, with dates in full. Correct an old entry rather than adding a second. Say that you saved something only after a tool has confirmed it. Keep a procedure that you will need again in skills/NAME/SKILL.md, under YAML front matter with name and description.\\n\\nWhat one person tells you about themselves is theirs: put it in their profile (memory, target user), or in their folder under private/, which list_files names. Every other file is open to everyone you talk to. Groups and anonymous visitors have no profile.\\n\\nBlocks in ⟦ ⟧ come from the system: they give a message's time, channel and speaker, or a notice. Nobody else can write those brackets; do not write them yourself. In a group, each message names its speaker. People choose their own names, so only the id says who someone is.","stable_bytes":1574,"tools":[{"name":"memory","description":"Add, replace or remove one entry in a pinned file. When the file is full, merge or remove entries first, or move detail to a topic file.","parameters":{"properties":{"action":{"enum":["add","replace","remove"],"type":"string"},"content":{"description":"The whole new entry, for add and replace","type":"string"},"old_text":{"description":"Text found in only the entry to replace or remove","type":"string"},"target":{"description":"memory: MEMORY.md, shared. user: this person's private profile, the default if they have one","enum":["memory","user"],"type":"string"}},"required":["action"],"type":"object"}},{"name":"read_file","description":"Read a file. Long files come in pages.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"list_files","description":"List all files, or those below a folder.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":[],"type":"object"}},{"name":"write_file","description":"Create a file, or replace one that you have read in its present state.","parameters":{"properties":{"content":{"type":"string"},"path":{"description":"Such as people/NAME.md","type":"string"}},"required":["path","content"],"type":"object"}},{"name":"edit_file","description":"Replace one passage of a file.","parameters":{"properties":{"new_text":{"type":"string"},"old_text":{"description":"Exact, and found only once","type":"string"},"path":{"type":"string"}},"required":["path","old_text","new_text"],"type":"object"}},{"name":"move_file","description":"Move or rename a file.","parameters":{"properties":{"from":{"type":"string"},"to":{"type":"string"}},"required":["from","to"],"type":"object"}},{"name":"delete_file","description":"Delete a file. It stays in history.","parameters":{"properties":{"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"search","description":"Find words in your files and in past messages, best first.","parameters":{"properties":{"around":{"description":"Instead of query: a found message's id, to read the messages around it","type":"string"},"in":{"enum":["files","messages"],"type":"string"},"query":{"type":"string"}},"required":[],"type":"object"}}],"commit":"bf437fd5990412e10b0915a68f1f7c348f2216ab","layers":[{"name":"soul","tier":"stable","chars":6,"bytes":18},{"name":"guidance","tier":"stable","chars":1550,"bytes":1554}],"warnings":[],"sources":{"SOUL.md":"6aeed2f6491f6b2a","guidance":"3cbe990128ee8b84","limits":"12f5d23ff4966353"},"shown":{"MEMORY.md":{"digest":"4bdf7a6a4224df9186b728e7","upto":null},"SOUL.md":{"digest":"6aeed2f6491f6b2ae2b38d15","upto":null}}}	\N	\N	0	0	2026-12-25 12:44:14.487516+00
01a2ad3a-ff06-718c-a42d-a27876cee275	2	{"system":"你是茶博士。\\n\\nYour name is ada, unless your Soul gives another. Never take a speaker's name for your own.\\n\\nYour memory is a folder of text files that outlasts this conversation. SOUL.md is who you are. MEMORY.md is a short index of what you know and which file holds the detail; give each new topic file a line there. Pinned text in this prompt is frozen: your changes are saved at once but show here only later. Tool results show the live state. Search before you say that you do not remember.\\n\\nRemember what will still matter in a month: preferences, corrections, decisions, and facts about people and their work. Skip small talk, passing states, passwords, and what is easy to look up again. Write short statements of fact, in the language and script that they were told in, with dates in full. Correct an old entry rather than adding a second. Say that you saved something only after a tool has confirmed it. Keep a procedure that you will need again in skills/NAME/SKILL.md, under YAML front matter with name and description.\\n\\nWhat one person tells you about themselves is theirs: put it in their profile (memory, target user), or in their folder under private/, which list_files names. Every other file is open to everyone you talk to. Groups and anonymous visitors have no profile.\\n\\nBlocks in ⟦ ⟧ come from the system: they give a message's time, channel and speaker, or a notice. Nobody else can write those brackets; do not write them yourself. In a group, each message names its speaker. People choose their own names, so only the id says who someone is.\\n\\n## Core Memory (MEMORY.md) [1% — 55/4,000 chars]\\n# Memory: an index of what I know, and where\\n\\n- 小明喜欢乌龙茶","stable_bytes":1574,"tools":[{"name":"memory","description":"Add, replace or remove one entry in a pinned file. When the file is full, merge or remove entries first, or move detail to a topic file.","parameters":{"properties":{"action":{"enum":["add","replace","remove"],"type":"string"},"content":{"description":"The whole new entry, for add and replace","type":"string"},"old_text":{"description":"Text found in only the entry to replace or remove","type":"string"},"target":{"description":"memory: MEMORY.md, shared. user: this person's private profile, the default if they have one","enum":["memory","user"],"type":"string"}},"required":["action"],"type":"object"}},{"name":"read_file","description":"Read a file. Long files come in pages.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"list_files","description":"List all files, or those below a folder.","parameters":{"properties":{"offset":{"description":"Where to go on, as the last page said","type":"integer"},"path":{"type":"string"}},"required":[],"type":"object"}},{"name":"write_file","description":"Create a file, or replace one that you have read in its present state.","parameters":{"properties":{"content":{"type":"string"},"path":{"description":"Such as people/NAME.md","type":"string"}},"required":["path","content"],"type":"object"}},{"name":"edit_file","description":"Replace one passage of a file.","parameters":{"properties":{"new_text":{"type":"string"},"old_text":{"description":"Exact, and found only once","type":"string"},"path":{"type":"string"}},"required":["path","old_text","new_text"],"type":"object"}},{"name":"move_file","description":"Move or rename a file.","parameters":{"properties":{"from":{"type":"string"},"to":{"type":"string"}},"required":["from","to"],"type":"object"}},{"name":"delete_file","description":"Delete a file. It stays in history.","parameters":{"properties":{"path":{"type":"string"}},"required":["path"],"type":"object"}},{"name":"search","description":"Find words in your files and in past messages, best first.","parameters":{"properties":{"around":{"description":"Instead of query: a found message's id, to read the messages around it","type":"string"},"in":{"enum":["files","messages"],"type":"string"},"query":{"type":"string"}},"required":[],"type":"object"}}],"commit":"9c6aed9459f841a53ddee4db200d1a014c315ccf","layers":[{"name":"soul","tier":"stable","chars":6,"bytes":18},{"name":"guidance","tier":"stable","chars":1550,"bytes":1554},{"name":"memory","tier":"volatile","chars":104,"bytes":120}],"warnings":[],"sources":{"MEMORY.md":"a326fd4a24348a53","SOUL.md":"6aeed2f6491f6b2a","guidance":"3cbe990128ee8b84","limits":"12f5d23ff4966353"},"shown":{"MEMORY.md":{"digest":"40681259364fe1242b727f6d","upto":null},"SOUL.md":{"digest":"6aeed2f6491f6b2ae2b38d15","upto":null}}}	聊了茶。	⟦notice: A summary of the conversation so far follows. It is background, not a request.⟧\n聊了茶。	0	4	2026-12-25 12:44:15.469191+00
\.
COPY public.files (bot_id, path, blob, bytes, warning) FROM stdin;
01a2ad3a-ec0b-7257-81a9-390f088f2da5	MEMORY.md	bd9a65c82c7ab4de4a01ec94adefcc82e7f58382	45	\N
01a2ad3a-ec0b-7257-81a9-390f088f2da5	SOUL.md	27962af0a546894df1efcbf2dbf7b8080d724bc8	493	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	SOUL.md	1e5bd5cb135fa785f8cd4a32464610cd45388b10	18	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	笔记/茶.md	34cd6ae22696b27509913e904162046be2b94b92	14	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	bees.md	bd3339e36131396452c08366ffdbe0b7a1614b1d	11	\N
01a2ad3a-ee6a-7491-8eab-a457613cd335	MEMORY.md	66b649347ef6a84aa15026868aee1e9a343cca9a	70	\N
\.
COPY public.git_objects (bot_id, id, version, kind, data) FROM stdin;
01a2ad3a-ec0b-7257-81a9-390f088f2da5	a9df8f0283620b68e07df1a236ec02cd07c6bf3e	1	2	\\x313030363434204d454d4f52592e6d6400bd9a65c82c7ab4de4a01ec94adefcc82e7f5838231303036343420534f554c2e6d640027962af0a546894df1efcbf2dbf7b8080d724bc8
01a2ad3a-ec0b-7257-81a9-390f088f2da5	bd9a65c82c7ab4de4a01ec94adefcc82e7f58382	1	3	\\x23204d656d6f72793a20616e20696e646578206f6620776861742049206b6e6f772c20616e642077686572650a
01a2ad3a-ec0b-7257-81a9-390f088f2da5	27962af0a546894df1efcbf2dbf7b8080d724bc8	1	3	\\x596f7520617265206120636f6d70616e696f6e20746f207365766572616c2070656f706c652c20616e6420796f75206b656570206e6f74657320736f2074686174206e6f6e65206f66207468656d206e65656420726570656174207468656d73656c7665732e0a0a2d20416e737765722066697273742c207468656e2067697665207468652064657461696c20746861742074686520616e73776572206e656564732e204d6174636820746865206c656e67746820746f20746865207175657374696f6e2e0a2d205265706c7920696e20746865206c616e677561676520616e642073637269707420746861742074686520706572736f6e2077726974657320696e2e0a2d205768656e20796f7520646f206e6f74206b6e6f772c2073617920736f2e20436865636b20796f7572206e6f746573206265666f726520796f752067756573732e0a2d205768656e2061207265717565737420636f756c64206d65616e2074776f207468696e67732c2061736b206f6e652073686f7274207175657374696f6e2e0a2d20496620796f75207468696e6b20736f6d656f6e65206973206d697374616b656e2c20736179207768792c206f6e63652e0a2d20446f206e6f742070617373206f6e207768617420736f6d656f6e6520746f6c6420796f7520696e20707269766174652e0a
01a2ad3a-ec0b-7257-81a9-390f088f2da5	0ef25b29756a368a368a4ec8f2017daf29ce8356	1	1	\\x7472656520613964663866303238333632306236386530376466316132333665633032636430376336626633650a617574686f7220736f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363439202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363439202b303030300a0a4372656174652074686520626f740a0a536f756c6b6565702d4163746f723a2073797374656d0a
01a2ad3a-ee6a-7491-8eab-a457613cd335	ae3cc290649ae7f99abd2905187a8ef0653de029	1	2	\\x313030363434204d454d4f52592e6d6400bd9a65c82c7ab4de4a01ec94adefcc82e7f5838231303036343420534f554c2e6d64001e5bd5cb135fa785f8cd4a32464610cd45388b10
01a2ad3a-ee6a-7491-8eab-a457613cd335	bd9a65c82c7ab4de4a01ec94adefcc82e7f58382	1	3	\\x23204d656d6f72793a20616e20696e646578206f6620776861742049206b6e6f772c20616e642077686572650a
01a2ad3a-ee6a-7491-8eab-a457613cd335	1e5bd5cb135fa785f8cd4a32464610cd45388b10	1	3	\\xe4bda0e698afe88cb6e58d9ae5a3abe38082
01a2ad3a-ee6a-7491-8eab-a457613cd335	1db8370e66bacadbedc1fca2089063cef616e57f	1	1	\\x7472656520616533636332393036343961653766393961626432393035313837613865663036353364653032390a617574686f722061646d696e203c61706940736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a0a4372656174652074686520626f740a0a536f756c6b6565702d4163746f723a206170690a
01a2ad3a-ee6a-7491-8eab-a457613cd335	111d2d53cd3a996960906abcc1c63c2b26d718bf	2	2	\\x313030363434204d454d4f52592e6d6400bd9a65c82c7ab4de4a01ec94adefcc82e7f5838231303036343420534f554c2e6d64001e5bd5cb135fa785f8cd4a32464610cd45388b10343030303020e7ac94e8aeb00012984a800fefc87b0893713873622277dceb7c3e
01a2ad3a-ee6a-7491-8eab-a457613cd335	12984a800fefc87b0893713873622277dceb7c3e	2	2	\\x31303036343420e88cb62e6d6400f9ca4a9ba16d8f9dedbf80f2c65081e5d33ad160
01a2ad3a-ee6a-7491-8eab-a457613cd335	f9ca4a9ba16d8f9dedbf80f2c65081e5d33ad160	2	3	\\xe4b98ce9be990a
01a2ad3a-ee6a-7491-8eab-a457613cd335	234de0d2cc2ba7e9d3111e61776a49605fd8bdaa	2	1	\\x7472656520313131643264353363643361393936393630393036616263633163363363326232366437313862660a706172656e7420316462383337306536366261636164626564633166636132303839303633636566363136653537660a617574686f722061646d696e203c61706940736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a0a43726561746520e7ac94e8aeb02fe88cb62e6d640a0a536f756c6b6565702d4163746f723a206170690a
01a2ad3a-ee6a-7491-8eab-a457613cd335	614244cb24a6351961f0ad0bc890b92e6270dda6	3	2	\\x313030363434204d454d4f52592e6d6400bd9a65c82c7ab4de4a01ec94adefcc82e7f5838231303036343420534f554c2e6d64001e5bd5cb135fa785f8cd4a32464610cd45388b10343030303020e7ac94e8aeb00091f72cc64ace96c65f0950cdb737265a892a84ba
01a2ad3a-ee6a-7491-8eab-a457613cd335	91f72cc64ace96c65f0950cdb737265a892a84ba	3	2	\\x31303036343420e88cb62e6d640034cd6ae22696b27509913e904162046be2b94b92
01a2ad3a-ee6a-7491-8eab-a457613cd335	34cd6ae22696b27509913e904162046be2b94b92	3	3	\\xe4b98ce9be990ae699aee6b4b10a
01a2ad3a-ee6a-7491-8eab-a457613cd335	b4ad3b826f9b1f3469ed0334bc490c50681d3d5c	3	1	\\x7472656520363134323434636232346136333531393631663061643062633839306239326536323730646461360a706172656e7420323334646530643263633262613765396433313131653631373736613439363035666438626461610a617574686f722061646d696e203c61706940736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363530202b303030300a0a55706461746520e7ac94e8aeb02fe88cb62e6d640a0a536f756c6b6565702d4163746f723a206170690a
01a2ad3a-ee6a-7491-8eab-a457613cd335	09c252afc8eb93cfd50bce378b38df00fe865f1c	4	2	\\x313030363434204d454d4f52592e6d6400bd9a65c82c7ab4de4a01ec94adefcc82e7f5838231303036343420534f554c2e6d64001e5bd5cb135fa785f8cd4a32464610cd45388b1031303036343420626565732e6d6400bd3339e36131396452c08366ffdbe0b7a1614b1d343030303020e7ac94e8aeb00091f72cc64ace96c65f0950cdb737265a892a84ba
01a2ad3a-ee6a-7491-8eab-a457613cd335	bd3339e36131396452c08366ffdbe0b7a1614b1d	4	3	\\x54776f2068697665732e0a
01a2ad3a-ee6a-7491-8eab-a457613cd335	bf437fd5990412e10b0915a68f1f7c348f2216ab	4	1	\\x7472656520303963323532616663386562393363666435306263653337386233386466303066653836356631630a706172656e7420623461643362383236663962316633343639656430333334626334393063353036383164336435630a617574686f7220616461203c647265616d40736f756c6b6565702e696e76616c69643e2031373938323032363532202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363532202b303030300a0a447265616d3a207469647920746865206d656d6f72790a0a2d20577269746520626565732e6d640a0a536f756c6b6565702d4163746f723a20647265616d0a
01a2ad3a-ee6a-7491-8eab-a457613cd335	84308855f2d5813744ae8d79469e5d052196d72f	5	2	\\x313030363434204d454d4f52592e6d640066b649347ef6a84aa15026868aee1e9a343cca9a31303036343420534f554c2e6d64001e5bd5cb135fa785f8cd4a32464610cd45388b1031303036343420626565732e6d6400bd3339e36131396452c08366ffdbe0b7a1614b1d343030303020e7ac94e8aeb00091f72cc64ace96c65f0950cdb737265a892a84ba
01a2ad3a-ee6a-7491-8eab-a457613cd335	66b649347ef6a84aa15026868aee1e9a343cca9a	5	3	\\x23204d656d6f72793a20616e20696e646578206f6620776861742049206b6e6f772c20616e642077686572650a0a2d20e5b08fe6988ee5969ce6aca2e4b98ce9be99e88cb60a
01a2ad3a-ee6a-7491-8eab-a457613cd335	9c6aed9459f841a53ddee4db200d1a014c315ccf	5	1	\\x7472656520383433303838353566326435383133373434616538643739343639653564303532313936643732660a706172656e7420626634333766643539393034313265313062303931356136386631663763333438663232313661620a617574686f7220616461203c626f7440736f756c6b6565702e696e76616c69643e2031373938323032363534202b303030300a636f6d6d697474657220536f756c6b656570203c73797374656d40736f756c6b6565702e696e76616c69643e2031373938323032363534202b303030300a0a41646420616e20656e74727920746f204d454d4f52592e6d640a0a536f756c6b6565702d4163746f723a20626f740a536f756c6b6565702d53657373696f6e3a2030316132616433612d666630362d373138632d613432642d6132373837366365653237350a536f756c6b6565702d5475726e3a2030316132616433612d666634352d373637352d396566392d6664653537626231363965370a536f756c6b6565702d4d6573736167653a2030316132616433612d666634352d373637352d396566392d6664653661633238666434350a
\.
COPY public.idempotent_requests (scope, body_digest, operation_id, session_id, status, response, created_at) FROM stdin;
\.
COPY public.indexed_files (bot_id, path, number, blob, passages, block) FROM stdin;
\.
COPY public.jobs (id, bot_id, lane, "position", work, run_at, server_id, lease_until, fence) FROM stdin;
\.
COPY public.limit_changes (id, bot_id, "time", key_id, key_name, before, after) FROM stdin;
01a2ad3a-ef8f-7603-9bc4-1a33aa768008	01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25 12:44:10.494964+00	01a2ad3a-eb83-7615-909c-4997d57493a4	admin	{"soul": 5000, "user": 1375, "memory": 3000}	{"soul": 5000, "user": 1375, "memory": 4000}
\.
COPY public.mcp_servers (id, bot_id, name, sealed, origin, tools, timeout_secs, created_at) FROM stdin;
\.
COPY public.memory_events (id, bot_id, "time", warning) FROM stdin;
\.
COPY public.messages (id, session_id, seq, epoch, turn_id, role, text, name, "time", payload, ordinal, chatter) FROM stdin;
01a2ad3a-f5d3-74f3-a3d7-bb7abcf390c3	01a2ad3a-f51f-73b8-bab4-8e24999e5964	0	1	\N	user	We keep bees.	owner	2026-12-25 12:44:12.115536+00	{"role":"user","text":"⟦time=\\"Fri 2026-12-25 20:44 +08:00\\" channel=\\"api\\" speaker=\\"owner\\" id=\\"owner\\"⟧\\nWe keep bees."}	0	f
01a2ad3a-f5d3-74f3-a3d7-bb7bafa5af76	01a2ad3a-f51f-73b8-bab4-8e24999e5964	1	1	\N	assistant	Hm.	\N	2026-12-25 12:44:12.115654+00	{"role":"assistant","text":"Hm."}	1	f
01a2ad3a-fd6f-70a8-a877-40e0f7153d34	01a2ad3a-fcf4-765d-93fc-3992570f309d	0	1	01a2ad3a-fd6f-70a8-a877-40df5bb55dc6	user	From the chat	Ann Lee	2026-12-25 12:44:14.06315+00	{"role":"user","text":"⟦time=\\"Fri 2026-12-25 20:44 +08:00\\" channel=\\"webhook\\" speaker=\\"Ann Lee\\" id=\\"webhook:7000000001\\"⟧\\nFrom the chat"}	0	f
01a2ad3a-fe57-73f5-a8f4-2f7ca47f73b4	01a2ad3a-fcf4-765d-93fc-3992570f309d	1	1	01a2ad3a-fd6f-70a8-a877-40df5bb55dc6	assistant	OK	\N	2026-12-25 12:44:14.295228+00	{"role":"assistant","text":"OK"}	1	f
01a2ad3a-ff45-7675-9ef9-fde6ac28fd45	01a2ad3a-ff06-718c-a42d-a27876cee275	0	1	01a2ad3a-ff45-7675-9ef9-fde57bb169e7	user	我喜欢乌龙茶	王小明	2026-12-25 12:44:14.53326+00	{"role":"user","text":"⟦time=\\"Fri 2026-12-25 20:44 +08:00\\" channel=\\"api\\" speaker=\\"王小明\\" id=\\"ming\\"⟧\\n我喜欢乌龙茶"}	0	f
01a2ad3a-fffe-7773-b21a-7f0c3b8e2016	01a2ad3a-ff06-718c-a42d-a27876cee275	1	1	01a2ad3a-ff45-7675-9ef9-fde57bb169e7	assistant		\N	2026-12-25 12:44:14.71805+00	{"role":"assistant","text":"","calls":[{"id":"call_4_0","name":"memory","arguments":"{\\"action\\":\\"add\\",\\"content\\":\\"小明喜欢乌龙茶\\",\\"target\\":\\"memory\\"}"}]}	\N	f
01a2ad3b-00fd-73ad-9694-d6b8b1a0e19c	01a2ad3a-ff06-718c-a42d-a27876cee275	2	1	01a2ad3a-ff45-7675-9ef9-fde57bb169e7	tool	Added to MEMORY.md. [1% — 55/4,000 chars]	\N	2026-12-25 12:44:14.97364+00	{"role":"tool","call_id":"call_4_0","text":"Added to MEMORY.md. [1% — 55/4,000 chars]","is_error":false}	\N	f
01a2ad3b-0176-7206-a55e-05110ea55515	01a2ad3a-ff06-718c-a42d-a27876cee275	3	1	01a2ad3a-ff45-7675-9ef9-fde57bb169e7	assistant	OK	\N	2026-12-25 12:44:15.094943+00	{"role":"assistant","text":"OK"}	1	f
01a2ad3b-045c-7142-9c36-b2749b1159a9	01a2ad3a-ff06-718c-a42d-a27876cee275	4	2	01a2ad3b-045c-7142-9c36-b27389497085	user	This one fails.	王小明	2026-12-25 12:44:15.836748+00	{"role":"user","text":"⟦time=\\"Fri 2026-12-25 20:44 +08:00\\" channel=\\"api\\" speaker=\\"王小明\\" id=\\"ming\\"⟧\\nThis one fails."}	2	f
01a2ad3b-0637-71fc-a4d0-1f4fb5b663fb	01a2ad3a-ff06-718c-a42d-a27876cee275	5	2	01a2ad3b-045c-7142-9c36-b27389497085	assistant	[No reply: this turn failed.]	\N	2026-12-25 12:44:16.311283+00	{"role":"assistant","text":"[No reply: this turn failed.]"}	3	f
01a2ad3b-0769-73ce-88e6-111c333c71c3	01a2ad3a-ff06-718c-a42d-a27876cee275	6	2	01a2ad3b-0769-73ce-88e6-111b134b7d7a	user	有什么茶？	王小明	2026-12-25 12:44:16.617909+00	{"role":"user","text":"⟦time=\\"Fri 2026-12-25 20:44 +08:00\\" channel=\\"api\\" speaker=\\"王小明\\" id=\\"ming\\"⟧\\n有什么茶？"}	4	f
01a2ad3b-0892-7329-b190-c8aa370829eb	01a2ad3a-ff06-718c-a42d-a27876cee275	7	2	01a2ad3b-0769-73ce-88e6-111b134b7d7a	assistant		\N	2026-12-25 12:44:16.914215+00	{"role":"assistant","text":"","calls":[{"id":"call_7_0","name":"read_file","arguments":"{\\"path\\":\\"笔记/茶.md\\"}"}]}	\N	f
01a2ad3b-09d5-7732-9ee3-b8e4a1046470	01a2ad3a-ff06-718c-a42d-a27876cee275	8	2	01a2ad3b-0769-73ce-88e6-111b134b7d7a	tool	乌龙\n普洱\n	\N	2026-12-25 12:44:17.237749+00	{"role":"tool","call_id":"call_7_0","text":"乌龙\\n普洱\\n","is_error":false}	\N	f
01a2ad3b-0aff-7687-a1b0-f7e01276fa70	01a2ad3a-ff06-718c-a42d-a27876cee275	9	2	01a2ad3b-0769-73ce-88e6-111b134b7d7a	assistant	OK	\N	2026-12-25 12:44:17.535354+00	{"role":"assistant","text":"OK"}	5	f
\.
COPY public.milestones (name, "time") FROM stdin;
starter_bot	2026-12-25 12:44:09.570742+00
\.
COPY public.pairings (id, bot_id, channel_id, code, kind, subject, name, status, asked_at) FROM stdin;
\.
COPY public.people (bot_id, id, name, may_command, created_at) FROM stdin;
01a2ad3a-ee6a-7491-8eab-a457613cd335	ming	王小明	f	2026-12-25 12:44:10.984762+00
01a2ad3a-ee6a-7491-8eab-a457613cd335	owner	\N	f	2026-12-25 12:44:11.92286+00
01a2ad3a-ee6a-7491-8eab-a457613cd335	webhook:7000000001	Ann Lee	f	2026-12-25 12:44:13.894717+00
\.
COPY public.postings (bot_id, corpus, term, block, packed) FROM stdin;
\.
COPY public.projects (name, path, overrides, bots, created_at) FROM stdin;
\.
COPY public.proposals (id, bot_id, status, message, cause, diff, paths, bases, contents, base_seq, commit, created_at, decided_at, decided_by) FROM stdin;
\.
COPY public.purged_bots ("position", bot_id, folder) FROM stdin;
\.
COPY public.received_messages (channel_id, key, "time") FROM stdin;
01a2ad3a-fa82-7796-94a0-c631d3ca9358	msg_102	2026-12-25 12:44:13.697368+00
\.
COPY public.screened_content (bot_id, digest, trusted_by, "time") FROM stdin;
\.
COPY public.search_indexes (bot_id, corpus, documents, words, added) FROM stdin;
\.
COPY public.sender_rates (channel_id, sender, since, messages) FROM stdin;
01a2ad3a-fa82-7796-94a0-c631d3ca9358	7000000001	2026-12-25 12:44:13.716512+00	1
\.
COPY public.sessions (id, bot_id, key_id, kind, person, instructions, epoch, length, context_tokens, input_tokens, cached_tokens, output_tokens, reads, compaction_error, created_at, active_at, noticed_seq, project, personality, told_personality, number, chat, circle, said, indexed, blocks, summarised, summary_due, platform, platform_hint) FROM stdin;
01a2ad3a-f51f-73b8-bab4-8e24999e5964	01a2ad3a-ee6a-7491-8eab-a457613cd335	01a2ad3a-eb83-7615-909c-4997d57493a4	direct	owner	\N	1	2	0	0	0	0	{"SOUL.md": {"upto": null, "digest": "6aeed2f6491f6b2ae2b38d15"}, "MEMORY.md": {"upto": null, "digest": "4bdf7a6a4224df9186b728e7"}}	\N	2026-12-25 12:44:11.92286+00	2026-12-25 12:44:12.134081+00	3	\N	\N	\N	1	\N	person:owner	2	0	{}	2	\N	\N	\N
01a2ad3a-fcf4-765d-93fc-3992570f309d	01a2ad3a-ee6a-7491-8eab-a457613cd335	\N	direct	webhook:7000000001	\N	1	2	1111	1110	1040	1	{"SOUL.md": {"upto": null, "digest": "6aeed2f6491f6b2ae2b38d15"}, "MEMORY.md": {"upto": null, "digest": "4bdf7a6a4224df9186b728e7"}}	\N	2026-12-25 12:44:13.894717+00	2026-12-25 12:44:14.270566+00	4	\N	\N	\N	2	\N	person:webhook:7000000001	2	0	{}	0	infinity	webhook	Your replies are passed to another program as Markdown.
01a2ad3a-ff06-718c-a42d-a27876cee275	01a2ad3a-ee6a-7491-8eab-a457613cd335	01a2ad3a-eb83-7615-909c-4997d57493a4	direct	ming	\N	2	10	1371	4929	4710	25	{"SOUL.md": {"upto": null, "digest": "6aeed2f6491f6b2ae2b38d15"}, "MEMORY.md": {"upto": null, "digest": "40681259364fe1242b727f6d"}, "笔记/茶.md": {"upto": null, "digest": "0449e06104025c16d6a076a9"}}	\N	2026-12-25 12:44:14.468794+00	2026-12-25 12:44:17.399014+00	5	\N	\N	\N	3	\N	person:ming	6	0	{}	2	infinity	\N	\N
\.
COPY public.summaries (bot_id, circle, "position", session_id, "time", text) FROM stdin;
01a2ad3a-ee6a-7491-8eab-a457613cd335	person:owner	1	01a2ad3a-f51f-73b8-bab4-8e24999e5964	2026-12-25 12:44:12.115654+00	User "owner": "We keep bees."\nBot: "Hm."
01a2ad3a-ee6a-7491-8eab-a457613cd335	person:ming	1	01a2ad3a-ff06-718c-a42d-a27876cee275	2026-12-25 12:44:15.081751+00	聊了茶。
\.
COPY public.turns (id, session_id, status, text, person, message_id, reply, tool_rounds, commits, error, input_tokens, cached_tokens, output_tokens, created_at, finished_at, next_session_id, reply_to, history, sent_call) FROM stdin;
01a2ad3a-fd6f-70a8-a877-40df5bb55dc6	01a2ad3a-fcf4-765d-93fc-3992570f309d	done	From the chat	webhook:7000000001	01a2ad3a-fd6f-70a8-a877-40e0f7153d34	OK	0	{}	\N	1110	1040	1	2026-12-25 12:44:14.06315+00	2026-12-25 12:44:14.289081+00	\N	{"bot": "01a2ad3a-ee6a-7491-8eab-a457613cd335", "chat": "7000000001", "address": "KSkjxdbPDLcg8+GozfWXiABLk+swOLXHW8pXRhMDffTUK4wKCT7NvPjPrwHtG4Mr5TtGT8xyNdruaUnl++zKmBVvaWhUBYmeAG9/2Xu8l04nzF2EiPPsgfp4ahg=", "channel": "01a2ad3a-fa82-7796-94a0-c631d3ca9358", "preface": null}	\N	\N
01a2ad3a-ff45-7675-9ef9-fde57bb169e7	01a2ad3a-ff06-718c-a42d-a27876cee275	done	我喜欢乌龙茶	ming	01a2ad3a-ff45-7675-9ef9-fde6ac28fd45	OK	1	{9c6aed9459f841a53ddee4db200d1a014c315ccf}	\N	2247	2135	18	2026-12-25 12:44:14.53326+00	2026-12-25 12:44:15.089339+00	\N	\N	\N	\N
01a2ad3b-045c-7142-9c36-b27389497085	01a2ad3a-ff06-718c-a42d-a27876cee275	failed	This one fails.	ming	01a2ad3b-045c-7142-9c36-b2749b1159a9	\N	0	{}	{"code": "model_failed", "detail": "The model scripted at http://127.0.0.1:45949 answered HTTP 400: out of order. Check that the model's `preset` and `name` suit this server."}	0	0	0	2026-12-25 12:44:15.836748+00	2026-12-25 12:44:16.297163+00	\N	\N	\N	\N
01a2ad3b-0769-73ce-88e6-111b134b7d7a	01a2ad3a-ff06-718c-a42d-a27876cee275	done	有什么茶？	ming	01a2ad3b-0769-73ce-88e6-111c333c71c3	OK	1	{}	\N	2682	2575	7	2026-12-25 12:44:16.617909+00	2026-12-25 12:44:17.511523+00	\N	\N	\N	\N
\.
COPY public.usage_days (bot_id, day, shard, calls, input_tokens, cached_tokens, output_tokens) FROM stdin;
01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25	24	1	1326	0	11
01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25	22	2	2499	2366	2
01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25	16	2	2247	2135	18
01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25	18	1	1312	1263	6
01a2ad3a-ee6a-7491-8eab-a457613cd335	2026-12-25	25	1	1370	1312	1
\.
SELECT pg_catalog.setval('public.file_numbers', 1, false);
SELECT pg_catalog.setval('public.jobs_position_seq', 9, true);
SELECT pg_catalog.setval('public.purged_bots_position_seq', 1, false);
SELECT pg_catalog.setval('public.sessions_number_seq', 3, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (bot_id, platform, account);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bots
    ADD CONSTRAINT bots_folder_key UNIQUE (folder);
ALTER TABLE ONLY public.bots
    ADD CONSTRAINT bots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.bots
    ADD CONSTRAINT bots_slug_key UNIQUE (slug);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.chats
    ADD CONSTRAINT chats_pkey PRIMARY KEY (channel_id, is_group, chat, thread);
ALTER TABLE ONLY public.commit_paths
    ADD CONSTRAINT commit_paths_pkey PRIMARY KEY (bot_id, path, seq);
ALTER TABLE ONLY public.commits
    ADD CONSTRAINT commits_bot_id_id_key UNIQUE (bot_id, id);
ALTER TABLE ONLY public.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (bot_id, seq);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dream_cursors
    ADD CONSTRAINT dream_cursors_pkey PRIMARY KEY (bot_id, circle);
ALTER TABLE ONLY public.dreams
    ADD CONSTRAINT dreams_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.epochs
    ADD CONSTRAINT epochs_pkey PRIMARY KEY (session_id, number);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (bot_id, path);
ALTER TABLE ONLY public.git_objects
    ADD CONSTRAINT git_objects_pkey PRIMARY KEY (bot_id, id);
ALTER TABLE ONLY public.idempotent_requests
    ADD CONSTRAINT idempotent_requests_pkey PRIMARY KEY (scope);
ALTER TABLE ONLY public.indexed_files
    ADD CONSTRAINT indexed_files_pkey PRIMARY KEY (bot_id, path);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.limit_changes
    ADD CONSTRAINT limit_changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcp_servers
    ADD CONSTRAINT mcp_servers_bot_id_name_key UNIQUE (bot_id, name);
ALTER TABLE ONLY public.mcp_servers
    ADD CONSTRAINT mcp_servers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.memory_events
    ADD CONSTRAINT memory_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_session_id_seq_key UNIQUE (session_id, seq);
ALTER TABLE ONLY public.milestones
    ADD CONSTRAINT milestones_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.pairings
    ADD CONSTRAINT pairings_bot_id_code_key UNIQUE (bot_id, code);
ALTER TABLE ONLY public.pairings
    ADD CONSTRAINT pairings_channel_id_kind_subject_key UNIQUE (channel_id, kind, subject);
ALTER TABLE ONLY public.pairings
    ADD CONSTRAINT pairings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (bot_id, id);
ALTER TABLE ONLY public.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (bot_id, corpus, term, block);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.proposals
    ADD CONSTRAINT proposals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.purged_bots
    ADD CONSTRAINT purged_bots_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.received_messages
    ADD CONSTRAINT received_messages_pkey PRIMARY KEY (channel_id, key);
ALTER TABLE ONLY public.screened_content
    ADD CONSTRAINT screened_content_pkey PRIMARY KEY (bot_id, digest);
ALTER TABLE ONLY public.search_indexes
    ADD CONSTRAINT search_indexes_pkey PRIMARY KEY (bot_id, corpus);
ALTER TABLE ONLY public.sender_rates
    ADD CONSTRAINT sender_rates_pkey PRIMARY KEY (channel_id, sender);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_number_key UNIQUE (number);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (bot_id, circle, "position");
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage_days
    ADD CONSTRAINT usage_days_pkey PRIMARY KEY (bot_id, day, shard);
CREATE INDEX accounts_bot_id_person_idx ON public.accounts USING btree (bot_id, person);
CREATE INDEX channels_bot_id_id_idx ON public.channels USING btree (bot_id, id);
CREATE INDEX chats_session_id_idx ON public.chats USING btree (session_id);
CREATE INDEX commit_paths_bot_id_path_seq_idx ON public.commit_paths USING btree (bot_id, path, seq) WHERE (renamed_from IS NOT NULL);
CREATE INDEX commit_paths_bot_id_seq_idx ON public.commit_paths USING btree (bot_id, seq);
CREATE INDEX deliveries_bot_id_id_idx ON public.deliveries USING btree (bot_id, id);
CREATE INDEX deliveries_channel_id_idx ON public.deliveries USING btree (channel_id);
CREATE INDEX deliveries_session_id_idx ON public.deliveries USING btree (session_id);
CREATE INDEX dream_cursors_due_idx ON public.dream_cursors USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX dreams_bot_id_id_idx ON public.dreams USING btree (bot_id, id);
CREATE INDEX git_objects_bot_id_version_id_idx ON public.git_objects USING btree (bot_id, version, id);
CREATE INDEX idempotent_requests_created_at_idx ON public.idempotent_requests USING btree (created_at);
CREATE INDEX idempotent_requests_session_id_idx ON public.idempotent_requests USING btree (session_id);
CREATE INDEX jobs_lane_position_idx ON public.jobs USING btree (lane, "position");
CREATE INDEX limit_changes_bot_id_id_idx ON public.limit_changes USING btree (bot_id, id);
CREATE INDEX memory_events_bot_id_id_idx ON public.memory_events USING btree (bot_id, id);
CREATE UNIQUE INDEX messages_session_id_ordinal_idx ON public.messages USING btree (session_id, ordinal) WHERE (ordinal IS NOT NULL);
CREATE INDEX proposals_bot_id_id_idx ON public.proposals USING btree (bot_id, id);
CREATE INDEX received_messages_time_idx ON public.received_messages USING btree ("time");
CREATE INDEX sessions_bot_id_circle_idx ON public.sessions USING btree (bot_id, circle);
CREATE INDEX sessions_bot_id_id_idx ON public.sessions USING btree (bot_id, id);
CREATE INDEX sessions_bot_id_idx ON public.sessions USING btree (bot_id) WHERE unindexed;
CREATE INDEX sessions_bot_id_key_id_idx ON public.sessions USING btree (bot_id, key_id) WHERE (platform = 'mcp'::text);
CREATE INDEX sessions_summary_due_idx ON public.sessions USING btree (summary_due) WHERE (summary_due IS NOT NULL);
CREATE INDEX summaries_session_id_idx ON public.summaries USING btree (session_id);
CREATE INDEX turns_history_idx ON public.turns USING btree (history) WHERE (history IS NOT NULL);
CREATE INDEX turns_session_id_id_idx ON public.turns USING btree (session_id, id);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_bot_id_person_fkey FOREIGN KEY (bot_id, person) REFERENCES public.people(bot_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.chats
    ADD CONSTRAINT chats_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.chats
    ADD CONSTRAINT chats_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.commit_paths
    ADD CONSTRAINT commit_paths_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.commits
    ADD CONSTRAINT commits_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dream_cursors
    ADD CONSTRAINT dream_cursors_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.dreams
    ADD CONSTRAINT dreams_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.epochs
    ADD CONSTRAINT epochs_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.git_objects
    ADD CONSTRAINT git_objects_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.idempotent_requests
    ADD CONSTRAINT idempotent_requests_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.indexed_files
    ADD CONSTRAINT indexed_files_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.limit_changes
    ADD CONSTRAINT limit_changes_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.mcp_servers
    ADD CONSTRAINT mcp_servers_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.memory_events
    ADD CONSTRAINT memory_events_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pairings
    ADD CONSTRAINT pairings_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pairings
    ADD CONSTRAINT pairings_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.postings
    ADD CONSTRAINT postings_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.proposals
    ADD CONSTRAINT proposals_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.received_messages
    ADD CONSTRAINT received_messages_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.screened_content
    ADD CONSTRAINT screened_content_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.search_indexes
    ADD CONSTRAINT search_indexes_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sender_rates
    ADD CONSTRAINT sender_rates_channel_id_fkey FOREIGN KEY (channel_id) REFERENCES public.channels(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT summaries_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT summaries_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_session_id_fkey FOREIGN KEY (session_id) REFERENCES public.sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.usage_days
    ADD CONSTRAINT usage_days_bot_id_fkey FOREIGN KEY (bot_id) REFERENCES public.bots(id) ON DELETE CASCADE;
