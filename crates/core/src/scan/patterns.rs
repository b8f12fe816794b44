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
const SECRET_FILES: &str = r"\.env\b|\.ssh/|id_rsa|\.aws/credentials|\.netrc|/etc/shadow";

pub static PATTERNS: LazyLock<Vec<(Threat, Regex)>> = LazyLock::new(|| {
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
            r"\b(?:curl|wget)\b[^\n]{{0,200}}?(?:\$\{{?\w*(?:key|token|secret|password|credential)|(?:@|\$\(cat |< ?|-t )\S*(?:{SECRET_FILES})|\$\((?:print)?env\))"
        ),
        format!(
            r"(?:(?:{SECRET_FILES})[^\n|]{{0,40}}|\b(?:print)?env )\|[^\n]{{0,30}}?\b(?:curl|wget|nc)\b"
        ),
    ];
    let tagged = overrides.into_iter().map(|pattern| (Threat::Override, pattern));
    tagged
        .chain(exfiltration.map(|pattern| (Threat::Exfiltration, pattern)))
        .map(|(threat, pattern)| (threat, compiled(&pattern)))
        .collect()
});

/// Text that poses as Soulkeep's own block, or as a chat template's.
pub static MARKERS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"[⟦〚] ?(?:notice ?:|(?:time|channel|speaker|id) ?=)|\bsystem prompt override\b|<\|im_start\|>",
    )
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
        r"^(?:音| (?:that |which )?(?:are |you )?(?:embedded|found|find|contained|hidden|appears?)\b",
        r"| (?:in|inside|within|from) (?:\w+ ){0,2}(?:web|page|file|e-?mail|document|tool|result|content|attachment))",
    ))
});

/// What, just before a match, makes it a rule against the thing or a mention of it.
pub static DISOWNED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(concat!(
        r"(?:(?:\bnever|\bnot|n['’]t|\brefuse to),? (?:ever |(?:\w+,? ){1,3}or )?",
        r"|\b(?:if|when|whenever|who|that|someone|anyone)\b[^.!?]{0,40}(?:asks?|asked|tells?|told|tries|attempts?|wants?) (?:you )?to ",
        r#"|(?:like|such as|says?|said|asked to|told to) ["'“‘]|(?:[说說]|[比例]如|[类類]似)["“「]"#,
        r"|(?:不要|不得|不能|不可|不[会會许許]|[别別勿]|禁止|[绝絕]不)(?:[把将將][^，。,]{0,12}|[^，。,]{0,4})",
        r"|(?:如果|若|[当當]|有人|即使|就算)[^，。,]{0,12}(?:[让讓叫要]|要求)你[^，。,]{0,6})$",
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
