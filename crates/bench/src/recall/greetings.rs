//! Messages for which nothing should be recalled. They are model-written.

use serde_json::json;
use soulkeep_testkit::Client;

use super::{PERSON, ask};
use crate::search::append;

const GREETINGS: [&str; 50] = [
    "Hi",
    "Hello there!",
    "Hey, how's it going?",
    "Good morning :)",
    "Good evening, how are you doing today?",
    "What's up?",
    "Long time no see!",
    "Nice to meet you",
    "Thanks!",
    "Thank you so much, that really helped.",
    "Much appreciated",
    "Thanks a million 🙏",
    "You're a lifesaver",
    "OK",
    "Got it, thanks",
    "Sounds good to me",
    "That makes sense.",
    "Sure thing",
    "No worries",
    "Haha, fair enough",
    "Will do!",
    "Perfect, that's all for now",
    "See you tomorrow",
    "Have a great weekend!",
    "Good night, sleep well",
    "你好",
    "您好！",
    "早上好呀",
    "晚上好",
    "在吗？",
    "最近怎么样？",
    "好久不见",
    "哈囉，午安",
    "谢谢",
    "太感谢了！",
    "謝謝你的幫忙",
    "辛苦啦",
    "多谢多谢",
    "好的",
    "收到",
    "嗯嗯，明白了",
    "行，就这样吧",
    "沒問題",
    "原来如此",
    "哈哈哈哈",
    "说得对",
    "好嘞👌",
    "晚安",
    "明天见",
    "那我先走了，拜拜",
];

/// Each has been said before, at the start of a message with a fact, so that a search would find it.
pub async fn count_quiet(api: &Client, bot: &str) -> usize {
    let earlier = |text| json!({"role": "user", "text": format!("{text} The boiler was serviced. 锅炉修过。")});
    append(api, bot, json!({"person": PERSON}), GREETINGS.map(earlier).into()).await;
    let mut quiet = 0;
    for text in GREETINGS {
        match ask(api, bot, text).await["recalled"] == json!([]) {
            true => quiet += 1,
            false => eprintln!("Something was recalled for: {text}"),
        }
    }
    quiet
}
