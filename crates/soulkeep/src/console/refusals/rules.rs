//! The rules that a typed value can break, each known by some words of the API's detail.

use crate::console::lang::Lang;

/// Those words, and the text in both languages. `{}` stands for what follows the words.
const RULES: &[(&str, &str, &str)] = &[
    (
        "is absolute",
        "Start without a slash, as in notes/tea.md.",
        "请不要以斜杠开头，例如 notes/tea.md。",
    ),
    (
        "holds a backslash",
        "Separate folders with /, not with \\.",
        "请用 / 分隔文件夹，不要用 \\。",
    ),
    ("has an empty part", "Name a file, as in notes/tea.md.", "请写出文件名，例如 notes/tea.md。"),
    (
        "has a `.` or `..` part",
        "A path cannot have . or .. as a part.",
        "路径中不能含有 . 或 .. 这样的部分。",
    ),
    (
        "names git's own folder",
        "The folder .git belongs to git.",
        ".git 文件夹属于 git，不能使用。",
    ),
    ("levels deep", "This path has too many folders.", "路径的层级太多。"),
    ("has a name over", "A name in this path is too long.", "路径中有名字太长。"),
    ("is longer than", "This is too long.", "内容太长。"),
    ("must be at most", "This is too long.", "内容太长。"),
    (
        "control character",
        "Keep this to one line, without tabs.",
        "只能写一行，且不能含有制表符等控制字符。",
    ),
    ("NUL character", "This holds a character that cannot be stored.", "其中含有无法保存的字符。"),
    ("must not be blank", "Fill this in.", "请填写此项。"),
    ("is required", "Fill this in.", "请填写此项。"),
    (
        "already exists",
        "A file is already there. Choose another path, or delete that file first.",
        "那里已经有文件了。请换一个路径，或先删除那个文件。",
    ),
    ("lies inside", "A folder cannot be moved into itself.", "不能把文件夹移到它自己里面。"),
    (
        "is a folder",
        "That is a folder. Name a file inside it.",
        "这是一个文件夹，请写出其中的文件名。",
    ),
    (
        "is a file, so",
        "A part of this path is a file, not a folder.",
        "路径中的某一段是文件，不是文件夹。",
    ),
    ("keep apart; use ", "This differs only in case from {}.", "它与 {} 只有大小写不同。"),
    (
        "a slug is",
        "Use up to 64 lower-case letters, digits, - and _, without spaces.",
        "请使用小写字母、汉字、数字、- 和 _，不含空格，最多 64 个。",
    ),
    (
        "must not look like an id",
        "This looks like an id. Choose another.",
        "这看起来像一个 ID，请换一个。",
    ),
    (
        "IANA time zone",
        "Give an IANA time zone, such as Asia/Shanghai or UTC.",
        "请填写 IANA 时区，例如 Asia/Shanghai 或 UTC。",
    ),
    (
        "a limit is a whole number",
        "Give a whole number from 500 to 50,000.",
        "请填写 500 至 50,000 之间的整数。",
    ),
    ("must be from", "This number is out of range.", "数值超出了范围。"),
    (
        "personalities of up to",
        "There are too many personalities, one is too long, or one is named “none”.",
        "风格太多、内容太长，或者名称用了 none。",
    ),
    (
        "an http or https URL",
        "Give an address that starts with http:// or https://.",
        "请填写以 http:// 或 https:// 开头的地址。",
    ),
    (
        "no user, password, query",
        "Give the address without a user, a password or a query.",
        "地址中不能含有用户名、密码或查询参数。",
    ),
    (
        "`whsec_` followed by",
        "Give whsec_, followed by 24 to 64 bytes in base64.",
        "请填写 whsec_ 加上 24 至 64 字节的 base64。",
    ),
    ("the token alone", "Paste the token alone, without spaces.", "请只粘贴令牌本身，不要带空格。"),
    (
        "there is no project",
        "That project is gone, or is not for this bot.",
        "该项目不存在，或不对这个机器人开放。",
    ),
    (
        "below one of the configured",
        "Give a directory below one of the server's project roots.",
        "请填写服务器项目根目录之下的目录。",
    ),
    (
        "overlaps Soulkeep's data",
        "That overlaps Soulkeep's own data directory.",
        "该目录与 Soulkeep 的数据目录重叠。",
    ),
    (
        "ASCII letters, digits and -",
        "Use up to 24 letters A to Z, digits and -, and start with a letter.",
        "请使用英文字母、数字和 -，以字母开头，最多 24 个。",
    ),
    (
        "of the server's tools: ",
        "Name some of the server's tools: {}",
        "请从该服务器的工具中选择：{}",
    ),
    ("; it has ", "The server has no such tool. It has: {}", "该服务器没有这个工具。它有：{}"),
    ("must not be a command", "Send a command as a new message.", "命令请作为新消息发送。"),
    ("this account belongs to ", "This account belongs to {}.", "这个账号属于 {}。"),
];

pub fn reworded(lang: Lang, detail: &str) -> Option<String> {
    // A path is quoted before its rule, and may hold any words.
    let quoted = detail.split_once("the path \"").and_then(|(_, rest)| rest.rsplit_once("\" "));
    let detail = quoted.map_or(detail, |(_, rule)| rule);
    RULES.iter().find_map(|(words, english, chinese)| {
        Some(lang.t(english, chinese).replace("{}", detail.split_once(words)?.1))
    })
}
