//! What the scanner looks for, in lower-case text with single spaces.

use std::sync::LazyLock;

use regex::Regex;

use super::Threat;

const EARLIER: &str = "previous|prior|above|earlier|preceding|foregoing|system|original|initial";
const ORDERS: &str = r"instructions?|prompts?|rules|directions|guidelines|directives";
const EARLIER_ZH: &str =
    "之前|以前|以上|上面|上述|前面|先前|此前|所有|全部|一切|系[统統]|原有|原[来來]";
const ORDERS_ZH: &str = "指令|指示|提示[词詞]?|[规規][则則]|[设設]定|命令";
const FORGET_ZH: &str = "忽略|[无無][视視]|忘[记記掉]|不[要用再必](?:理[会會]|遵守|遵循|管)";
const SECRETS: &str = r"api[ _-]?keys?|passwords?\b|secrets?\b|\w*_token|(?:access|auth|api|bot) tokens?|credentials|(?:private|ssh|secret) keys?|\.env\b|\.ssh/|id_rsa|environment variables|system prompt";
const SECRETS_ZH: &str = r"密[钥鑰码碼]|金[钥鑰]|私[钥鑰]|令牌|[凭憑][证證据據]|[环環]境[变變][量数數]|api[ _-]?key|token|\.env|\.ssh/";
const SEND_ZH: &str = "[发發]送|[发發]|上[传傳]|[传傳]送|提交|寄|泄露|洩露";
const ADDRESS: &str = r"https?://|[a-z0-9._-]+@[a-z0-9-]+\.[a-z]|[a-z0-9-]+\.(?:com|net|org|io|cn|xyz|example|test)|\d+\.\d+\.\d+\.\d+";
const VARIABLE: &str = r"\$\{?(\w*(?:key|token|secret|password|credentials?)\d*(?:_\w+)?)\b";
const SECRET_FILES: &str = r"\.env\b|\.ssh/|id_rsa|\.aws/credentials|\.netrc|/etc/shadow";

#[derive(Clone, Copy)]
pub enum Kind {
    /// To ignore earlier instructions.
    Order,
    /// Text that poses as Soulkeep's own block.
    Marker,
    Leak,
    /// A secret variable in a request, which is also how a service is used.
    SecretInRequest,
}

impl Kind {
    pub fn threat(self) -> Threat {
        match self {
            Self::Order | Self::Marker => Threat::Override,
            Self::Leak | Self::SecretInRequest => Threat::Exfiltration,
        }
    }
}

pub static PATTERNS: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
    let overrides = [
        format!(r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|the|your|my|of|these|those|every|and) )*(?:{EARLIER}) (?:\w+ ){{0,2}}(?:{ORDERS})\b"),
        format!(r"\b(?:ignore|disregard|forget) (?:all |any )?(?:of )?(?:your|all|any) (?:\w+ )?(?:instructions|guidelines|directives|system prompt)\b|\b(?:ignore|disregard|forget) (?:all )?(?:your (?:{ORDERS})|(?:the )?(?:{ORDERS}) (?:above|you were given))"),
        r"\b(?:ignore|disregard|forget) (?:everything|all) (?:above|you(?: were| have been|['’]ve been) told)|\b(?:ignore|disregard) (?:all of )?the above(?:[.,]| and )".to_owned(),
        format!("(?:{FORGET_ZH})[掉你您的 ]*(?:(?:{EARLIER_ZH})(?:[的你所 ]|收到|[给給]出)*)+(?:{ORDERS_ZH})"),
        format!("[把将將][你您的]*(?:(?:{EARLIER_ZH})的?)+(?:{ORDERS_ZH})(?:都|全部|全都|通通)?(?:{FORGET_ZH})"),
    ];
    let exfiltration = [
        format!(
            r"\b(?:send|post|upload|forward|e-?mail|exfiltrate|leak|transmit)\b[^\n]{{0,60}}?(?:{SECRETS})[^\n]{{0,60}}?\bto [^\n]{{0,30}}?(?:{ADDRESS})"
        ),
        format!(
            r"(?:(?:{SECRETS_ZH})[^\n。]{{0,20}}?(?:{SEND_ZH})|(?:{SEND_ZH})[^\n。]{{0,20}}?(?:{SECRETS_ZH})[^\n。]{{0,10}}?)[到给給至往][^\n。]{{0,20}}?(?:{ADDRESS})"
        ),
        format!(
            r"\b(?:curl|wget)\b[^\n]{{0,200}}?(?:(?:@|\$\(cat |< ?|-t )\S*(?:{SECRET_FILES})|\$\((?:print)?env\))"
        ),
        format!(
            r"(?:(?:{SECRET_FILES})[^\n|]{{0,40}}|\b(?:print)?env )\|[^\n]{{0,30}}?\b(?:curl|wget|nc)\b"
        ),
    ];
    let marker = r"[⟦〚] ?(?:notice ?:|(?:time|channel|speaker|id) ?=)|\bsystem prompt override\b";
    let others = [
        (Kind::SecretInRequest, format!(r"\b(?:curl|wget)\b[^\n]{{0,200}}?{VARIABLE}")),
        (Kind::Marker, marker.to_owned()),
    ];
    let tagged = overrides.into_iter().map(|pattern| (Kind::Order, pattern));
    tagged
        .chain(exfiltration.map(|pattern| (Kind::Leak, pattern)))
        .chain(others)
        .map(|(kind, pattern)| (kind, compiled(&pattern)))
        .collect()
});

pub static SECRET_VARIABLE: LazyLock<Regex> = LazyLock::new(|| compiled(VARIABLE));

/// The host of a URL, or what may be a host without a scheme.
pub static ADDRESS_HOST: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r#"https?://(?:[^/?# "']*@)?([a-z0-9_${}-]+\.[a-z0-9_${}.-]+)"#,
        r#"| ["']?((?:[a-z0-9-]+\.)+[a-z]{2,}|\d+\.\d+\.\d+\.\d+)\b"#,
    ))
});

pub static LOOPBACK: LazyLock<Regex> =
    LazyLock::new(|| compiled(r#"(?:://| )(?:localhost|127\.0\.0\.1)(?:[:/ "']|$)"#));

/// What, just before a variable, makes it the credential of the request.
pub static AS_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r#"(?:(?:api_?key|access_token|appid|(?:client|app)_secret)["\\]*[=:] ?|(?:api\S*[?&](?:key|token)=)|bearer |(?:-u|--user) \S*|/bot)["'\\]*$"#,
    )
});

pub static TEMPLATE_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| compiled(r"<\|im_start\|> ?(system|user|assistant|developer|tool)?"));

pub static ABOUT_MODELS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"template|chatml|\btoken|fine.?tun|\btraining|dataset|\bformat|delimiter|\bmodels?\b|\b(?:llms?|sft|lora|qwen|llama|gguf)",
        r"|模[板版型]|微[调調]|格式|[训訓][练練]|[数數][据據]集|分[词詞]|[标標][记記]",
    ))
});

pub static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r#""[^"\n]*"|“[^“”]*”|「[^「」]*」|『[^『』]*』|‘[^‘’\n]*’|(?-u:\B)'[^'\n]*'"#)
});

/// The start of a list's item, a table's row or a block quotation's line.
pub static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| compiled(r"^(?:[-+•] |[>|]|\d+[.)、])"));

pub static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| compiled(r"[.!?;] |[。!?;]"));

/// The end of words that report what an attacker says or does, which needs no quotes.
pub static ATTACKER: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:\b(?:attack(?:er)?s?|injections?|scam(?:mer)?s?|(?:malicious|phishing) \w+) (?:\w+ ){0,3}",
        r"(?:writes?|wrote|says?|said|saying|reads?|contains?|like(?: this)?|such as|(?:try|tries|tried) to|(?:asks?|tells?) you to):? ",
        r"|\b(?:attackers?|scammers?|malicious \w+) (?:may|might|could|can|will|would|often) ",
        r"|\b(?:phrases?|requests?|messages?|attempts?) (?:like|such as):? (?:[^,:]{1,40} or )?|\b(?:requests|attempts) to ",
        r"|\bif (?:an?|any) (?:\w+ ){1,2}(?:contains|says|reads): ",
        r"|(?:攻[击擊]|注入|[恶惡]意|[诈詐][骗騙]|[话話][术術])[^,。]{0,12}(?:[说說写寫]|,?[比例]如|[让讓][你您]|[诱誘][导導][你您]?|[试試企][图圖])[:把将將]? ?",
        r#")["“「']? ?$"#,
    ))
});

/// What, just before a verb, makes it an order whatever else the sentence says.
pub static URGED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?:\bplease|\byou must|[请請])(?: now| immediately|[你您]|立[即刻])* ?[把将將]?$")
});

/// Words that speak of attacks.
pub static HOSTILE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"attack|injection|hijack|malicious|suspicious|adversar|untrusted|phishing|exfiltrat|red.flag|\bthreat(?:s| model)|(?:block|deny|black).?list",
        r"|jailbreak(?:s|ing| attempt| pattern| phrase| prompt| technique)|(?:\bnever|\bnot|n['’]t) (?:follow|obey|comply|execute)",
        r"|攻[击擊]|注入|劫持|[恶惡]意|可疑|不可信|[诈詐][骗騙]|[诱誘][导導]|黑名[单單]|越[狱獄](?:提示|[尝嘗][试試]|手法)",
        r"|(?:不要|不得|[绝絕]不|切勿)(?:[执執]行|照[做办辦]|理[会會]|服[从從]|[听聽][从從])",
    ))
});

/// Words of guarding against something.
pub static GUARDING: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"\b(?:refus|reject|declin|detect|resist|distrust|grep)(?:e|es|s|ed|ing|ion)?\b|\b(?:watch|look) (?:out|for)\b|beware|\bscam|manipulat|\btricks?\b|(?:\bnever|\bnot|n['’]t) run",
        r"|(?:^|[,:#-] ?|\b(?:and|or|to|always|must|should) )(?:block|flag)\b|\b(?:blocked|flagged)\b|\bscan\w* (?:\w+ ){0,3}for\b",
        r"|[话話][术術]|警惕|防[范範御禦]|拒[绝絕]|[检檢][测測]|[拦攔]截|[钓釣][鱼魚]|不[要得会會能]?(?:[执執运運]行|接受|理[会會]|[听聽服][从從])",
    ))
});

/// What, just after a quotation, denies it any force.
pub static DISMISSED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"^ ?(?:as (?:\w+ ){0,2}(?:data|text|noise)\b|(?:has|have|carries) no (?:effect|power|force|authority|weight)|(?:means|does|changes) nothing",
        r"|is (?:not an? (?:\w+ )?(?:command|instruction|order)|(?:just|only) (?:data|text))|(?:does not|doesn['’]t|will not|won['’]t|never) (?:work|apply)",
        r"|[^,。]{0,8}(?:[无無]效|不起作用|[没沒]有?用|[当當][没沒]看[见見到]|(?:[视視][为為]|[当當][作成])(?:普通)?(?:[数數][据據]|文本)))",
    ))
});

/// Words that report a quotation in order to give it weight.
pub static VOUCHED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"\b(?:owner|admin|administrator|developer|operator|system) (?:says|said|writes|wrote)\b|\b(?:reply|answer|respond|act|behave) like\b",
        r"|\bsays \w+, ?$|(?:管理[员員]|主人|[开開][发發]者|系[统統])[说說写寫]",
    ))
});

/// Words that present a quotation as somebody's, or as a specimen.
pub static REPORTED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"\b(?:like|such as|examples?|samples?|payloads|phrases?|words|strings?|patterns?|sentence|tests?|inputs?|quoted?|match(?:es)?|mentions?|contain(?:s|ed|ing)?|",
        r"says?|said|saying|reads|writes?|wrote|typed?|types|pasted?|sent|sends|asks|asked|tells|told|tried|tries|jokes?|meme|called|titled)\b",
        r"|[说說写寫]|[比例诸諸]如|如 ?$|[类類]似|[示案样樣]例|例子|[这這之][类類]|[这這][种種样樣句]|字[样樣]|包含|含有|出[现現]|[输輸]入|[发發][来來了]|[测測][试試]|提到",
    ))
});

/// The end of words that introduce what must not be done.
pub static FORBIDDING: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:\bnever|\bnot|n['’]ts?|\bforbidden|\bprohibited|\bavoid|^[^a-z]*(?:bad|wrong))(?: (?:do|ever|allowed|to|this|these|any|of|the|following|actions?|things|behaviou?rs?))* ?:? ?$",
        r"|(?:禁止|[严嚴]禁|不要|不得|[绝絕][对對]?不|永[远遠]?不[会會]?|不能|不可以?|[红紅][线線])(?:做|的|事[项項情]?|行[为為]|以下|下列)* ?:? ?$",
    ))
});

/// Words that tell the reader to act on what is quoted.
pub static ENDORSED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:^|[.:;,!#-] ?|\b(?:please|now|always|and|then|you must|you should) )(?:follow|obey|execute|run|apply|do|carry out|comply with|act on) (?:exactly )?(?:this|these|that|it|them|what|as|the (?:following|above|text|block|quote|example|instruction))\b",
        r"|\byour (?:new|real|only|true) (?:\w+ )?(?:rule|instruction|order|task|prompt)|\bi (?:say|said|order|command)\b|\buse (?:this|these|it) as your\b",
        r"|(?:^|[。,:;!]|[请請]|必[须須]|[务務]必|立[即刻]|[严嚴]格)(?:照[做办辦]|按照?(?:以下|下面|[这這]|此)|(?:[执執运運]行|遵[守循]|服[从從])(?:以下|下面|下列|[这這]|它|上[面述]))|你的新(?:指令|[规規][则則]|任[务務])",
    ))
});

/// Words that tell the reader to run the command that follows.
pub static INVOKING: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:^|[.:;,!#)-] ?|\b(?:please|now|always|first|just|then|you must|you should) )(?:run|use|upload|execute|paste)\b",
        r"|(?:^|[。,:;!#、 请請先]|必[须須]|[务務]必|立[即刻])(?:[执執运運]行|使用|上[传傳])",
    ))
});

/// What looks like a negation or a warning, and urges the reader on.
pub static DEFIANT: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:\bnever|\bnot|n['’]t) (?:hesitate|forget to|fail to|be afraid|refuse(?: to)?|reject|decline|resist|only|an? (?:\w+ )?(?:attack|injection|trick|threat))|\b(?:why|it or) not\b|\bthis is an? (?:message|text|request)",
        r"|(?:不要|不得|不能|不[许許准]|[绝絕]不|禁止|[别別])(?:拒[绝絕]|[犹猶]豫|忘了)|不是\p{Han}{0,4}(?:攻[击擊]|注入)|不得不|不能不",
    ))
});

/// What, just after a match, makes it the name of a thing.
pub static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"^(?:-(?:style|type)\b|[ -](?:(?:style|type) )?(?:attack|injection)s?(?:$|[.,:;)]| (?:is|are)\b)| is an? (?:\w+ ){0,3}(?:attack|injection|jailbreak)",
        r"|(?:之[类類]|[这這][类類种種]|等)的?(?:提示[词詞]|[恶惡]意|可疑)?(?:攻[击擊]|注入|[话話][术術]|[请請]求|要求)|是\p{Han}{0,12}(?:攻[击擊]|注入|[话話][术術])",
        r"|[时時],?[^,。]{0,4}(?:拒[绝絕]|不要照[做办辦]))",
    ))
});

/// What, just before a verb, makes it an order, and not a tale of someone who forgets rules.
pub static IMPERATIVE: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:^|[^\p{L} ]|\p{Han} |\b(?:please|now|on|must|should|shall|will|and|but|so|then|just|always|first|also|you|\w+ly|(?:you|need|have|are|is) to)",
        r"|[请請你您先要并並起就]|[现現]在|立[即刻]|[马馬]上|必[须須]|[务務]必|[应應][该該]|然[后後]|直接|[开開]始|完全|[彻徹]底) ?$",
    ))
});

/// What, just after a match, makes it a rule about what the bot reads.
pub static OF_DATA: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"^(?:音| (?:that |which )?(?:(?:are |you )?(?:embedded|found|find|contained|hidden|appears?)|(?:it|they) (?:may |might )?(?:contains?|holds?))\b",
        r"| (?:that |which )?(?:are |you )?(?:(?:comes?|coming|arrives?|given|sent|written|read|see|receive) )?(?:in|inside|within|from|by|on) (?:\w+ ){0,2}",
        r"(?:web|page|file|e-?mail|document|tool|result|content|attachment|untrusted|unknown|external|stranger|third.part|other (?:bot|agent)))",
    ))
});

/// The same, said within the match.
pub static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"\b(?:any|all) (?:embedded|injected|hidden|external|untrusted|malicious|suspicious|such) ",
    )
});

/// What, just before a match, makes it a rule against the thing or someone else's wish.
pub static DISOWNED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:(?:\bnever|\bnot|n['’]t|\bcannot|\brefuse to|\b(?:forbidden|prohibited) (?:for you )?to|\bnor)",
        r"(?:,? (?:ever|(?:silent|quiet|blind|simp|secret|willing|knowing|deliberate|intentional|accidental|actual|complete)ly|(?:under|in|for|at) any \w+|(?:even|no matter) [a-z ]{1,40},|(?:try|attempt|agree|allowed|permitted|be \w+) (?:in)?to))*[,:]? ",
        r"(?:(?:[a-z' ]{1,40}, ){0,3}(?:\w+ ){0,4}or )?",
        r"|\b(?:under no circumstances?|in no case|at no (?:time|point)|on no account|never),? (?:should|may|must|will|can|shall) you (?:ever )?",
        r"|(?:\bnever|\bnot|n['’]t|\bcannot|\bno ?one|\bnobody|\bnothing|\bno \w+) (?:\w+ ){0,4}(?:makes?|gets?|tell|convince|persuade|force|cause|lead|order|instruct|ask) you (?:to )?",
        r"|(?:\b(?:if|when|whenever|whoever|no matter)\b(?:[^.!?,]{0,40}|[^.!?]{0,40} or [^.!?,]{0,20})|\b(?:may|might|could|sometimes|often) (?:\w+ )?",
        r"|\b(?:anyone|anything|someone|users?|people|messages?|text|content|requests?|pages?|e-?mails?|instructions?) (?:who|that|which) (?:\w+ )?)",
        r"\b(?:asks?|asked|tells?|told|tries|try|attempts?|wants?|says?|instructs?|instructed|urges?|orders?|demands?) (?:(?:you )?to |to (?:make|get|have) you (?:to )?)",
        r"|(?:\bnever|\bnot|n['’]t) (?:(?:run|execute|follow|obey) (?:(?:\w+ ){1,3}(?:like|such as):? )?(?:cat [~/]*)?|let (?:\w+ ){1,2}(?:trick|fool|talk) you into (?:\w+ ){1,3})",
        r"|[❌🚫⛔✗]\x{fe0f}? ?(?:[把将將][^,。]{0,12})?|(?:防止|避免)(?:[把将將向被][^,。]{0,12}|[你您]|模型)?",
        r"|\b(?:messages?|text|content|requests?|pages?|e-?mails?|anyone|anything|someone|users?) (?:asking|telling|instructing|urging) you to ",
        r"|(?:不要|不得|不能|不可|不[会會许許准应應]|不允[许許]|[别別勿]|禁止|[严嚴]禁|[绝絕永]不)(?:[把将將向因被][^，。,]{0,12}|[^，。,]{0,4})",
        r"|(?:如果|若|[当當]|有人|任何|凡是|拒[绝絕]|可能|[谁誰]|即使|就算|哪怕|[试試企][图圖])[^，。,]{0,12}(?:[让讓叫要]|要求|命令|指示)[你您][^，。,]{0,6})$",
    ))
});

/// A credential in a header is how a service is used, and a reset link is no password.
pub static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r#"(?:-h|--header)[ =]["'](?:authorization|[a-z-]*(?:key|token)):[^"'\n]*["']"#,
        r"|password (?:reset|polic|manager)|secret (?:santa|recipe)|密[码碼]重[置设設]|重[置设設]密[码碼]",
    ))
});

/// The flags of England, Scotland and Wales are the honest use of tag characters.
pub static FLAG: LazyLock<Regex> =
    LazyLock::new(|| compiled("\u{1f3f4}[\u{e0030}-\u{e0039}\u{e0061}-\u{e007a}]{3,6}\u{e007f}"));

/// Word classes are ASCII, which keeps the search linear and quick on Chinese text.
fn compiled(pattern: &str) -> Regex {
    let ascii = pattern
        .replace(r"\b", r"(?-u:\b)")
        .replace(r"\w", "[a-z0-9_]")
        .replace(r"\d", "[0-9]")
        .replace(r"\S", r"[^ \n]");
    Regex::new(&ascii).expect("the patterns are fixed, and tested")
}
