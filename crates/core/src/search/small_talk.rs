//! Words that say little of what a message is about.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::chinese::simplified;
use super::terms::{Shape, Token, tokens};

/// They count only in a query that has nothing else.
const STOP_WORDS: &str = "a about after all also am an and any are as at be been before being but by can could d did do does \
doing done for from had has have having he her hers him his how i if in into is it its ll m me my of on or our re s she should \
so some t than that the their them then there these they this those to ve was we were what when where which who whom whose why \
will with would you your 的 了 是 我 你 他 她 它 在 吗 呢 吧 啊 和 有 这 那 个 们 什 么 哪 什么 怎么 の は が を に で と か";

/// Stop words that make a message a real question.
const ASKING: &str = "what when where which who whom whose why how 什 么 哪 什么 怎么";

/// What greetings, thanks, farewells and acknowledgements are made of. A word that may also be a
/// subject, such as `work`, is here only within a phrase.
const COURTESIES: &str = "hi hii hello hey heya hiya howdy yo greetings welcome goodnight gm everyone everybody folks guys buddy \
mate dear again thanks thank thx ty tysm cheers appreciate appreciated grateful much many lot lots ton million bunch very really \
help helps helped helpful helping kind please pleasure sorry ok okay k kk alright right sure yes yeah yep yup no nope not np \
worries got gotcha get see understood understand noted roger sounds looks seems true exactly indeed agreed agree correct works \
good great nice cool fine awesome perfect excellent amazing wonderful brilliant lovely fantastic sweet neat well know nevermind \
absolutely definitely totally clear interesting lifesaver legend rock gotchu alrighty yay welp bye goodbye cya ttyl later soon hope now too just anyway everything \
oh ah aha hm hmm hmmm mhm uh huh wow lol haha hahaha hehe oops morning afternoon evening night day today \
how_are_you how_are_things how_s_it_going how_is_it_going how_have_you_been how_s_your how_was_your how_do_you_do what_s_up \
whats_up sup what_s_new long_time_no_see to_meet_you meeting_you thanks_my_friend hello_my_friend good_job great_job nice_job good_work great_work \
nice_work good_one nice_one great_one good_point good_idea good_luck good_weekend great_weekend nice_weekend no_problem \
sure_thing of_course never_mind fair_enough makes_sense copy_that the_best you_tomorrow next_time talk_to_you talk_soon \
talk_later speak_soon catch_you take_care take_it_easy sleep_well sweet_dreams gotta_go have_to_go all_set i_m_back will_do \
like_a_plan talk_tomorrow until_tomorrow see_ya catch_ya your_time the_tip the_update the_reminder the_advice \
happy_new_year happy_holidays merry_christmas off_to_bed going_to_bed signing_off for_the_info letting_me keep_that_in_mind \
你好 您好 您 大家 哈喽 哈啰 嗨 嘿 喂 早 早上 上午 中午 下午 晚上 早安 午安 晚安 在吗 在不在 最近怎么样 最近还好 今天怎么样 好久不见 \
很高兴认识 吃了吗 周末愉快 谢 感谢 多谢 感激 感恩 非常 十分 万分 太 真 很 挺 超 帮 帮助 帮忙 大忙 辛苦 麻烦 费心 有劳 不客气 客气 不用 \
抱歉 对不起 不好意思 打扰 好 行 可以 对 是的 没错 没问题 没事 没关系 收到 明白 了解 知道 懂 清楚 记住 学到 原来如此 原来 这样 有道理 \
说得对 说的对 同意 确实 当然 不错 棒 赞 厉害 完美 极 就 先 也 再见 拜 回头 回见 下次 再 聊 明天见 改天 一会见 下次见 回头见 先走 好梦 \
这么办 这么定 去睡 去睡觉 睡了 先忙 去忙 新年快乐 新年好 节日快乐 提醒我了 指点 解答 受教 懂了 妥 成交 安啦 早点休息 保重 嗯 恩 哦 噢 喔 嗷 啦 呀 哈 呵 嘻 哇 呐 哟 咯 嘞 滴 哒 嘛";

/// Common in requests of every kind.
const VAGUE: &str = "tell say said ask asked want need think remember remind give let go going make come don doesn didn isn \
won might must out off up over here anything something thing one more most other even still ever way \
说 想 要 会 能 去 来 给 把 被 让 做 看 问 到 得 过 不 没 还 都 一 些 上 下 里 点 为 跟 与 及 或 但 而 之 多 少 几 谁 怎 样 何 请 \
记得 告诉 时候 觉得 现在 今天 最近";

type Words = LazyLock<HashSet<String>>;

static STOP: Words = LazyLock::new(|| words(&[STOP_WORDS]));
static FILLERS: Words = LazyLock::new(|| &*STOP - &words(&[ASKING]));
static POLITE: Words = LazyLock::new(|| words(&[COURTESIES]));
static WEAK: Words = LazyLock::new(|| words(&[STOP_WORDS, COURTESIES, VAGUE]));

/// The most words or characters in a listed phrase.
const LONGEST: usize = 5;
/// No courtesy is this long, in bytes.
const LONG_MESSAGE: usize = 200;

/// Folded, and each phrase run together.
fn words(lists: &[&str]) -> HashSet<String> {
    let folded = |word: &str| word.chars().filter(|c| *c != '_').map(simplified).collect();
    lists.iter().flat_map(|list| list.split(' ')).map(folded).collect()
}

pub(super) fn is_stop_word(token: &Token) -> bool {
    STOP.contains(&token.text)
}

/// For each token, whether a match of it alone is no reason to recall anything. A pair stands
/// between its two characters.
pub(super) fn weak(tokens: &[Token]) -> Vec<bool> {
    let is_listed = |token: &Token| WEAK.contains(&token.text) || token.text.chars().all(is_symbol);
    let mut weak = Vec::from_iter(tokens.iter().map(is_listed));
    let pairs = || (0..tokens.len()).filter(|at| tokens[*at].shape == Shape::Pair);
    for at in pairs().filter(|at| WEAK.contains(&tokens[*at].text)) {
        weak[at - 1..=at + 1].fill(true);
    }
    pairs().for_each(|at| weak[at] |= weak[at - 1] && weak[at + 1]);
    weak
}

/// Whether `text` has nothing but courtesies, emoji and the `names` of those who are talking.
pub fn is_small_talk(text: &str, names: &[&str]) -> bool {
    if text.len() > LONG_MESSAGE {
        return false;
    }
    let units = |text: &str| {
        let is_unit = |it: &Token| it.shape != Shape::Pair && !it.text.chars().all(is_symbol);
        tokens(text).into_iter().filter(is_unit).map(|token| token.text)
    };
    let (names, units) =
        (Vec::from_iter(names.iter().flat_map(|it| units(it))), Vec::from_iter(units(text)));
    // For each place: whether all before it can be cut into known phrases, and with a courtesy among them.
    let mut cuts = vec![Some(false)];
    for end in 1..=units.len() {
        let ending_from = |start: usize| {
            let (is_polite, phrase) = (cuts[start]?, units[start..end].concat());
            match POLITE.contains(&phrase) || names.contains(&phrase) {
                true => Some(true),
                false => FILLERS.contains(&phrase).then_some(is_polite),
            }
        };
        cuts.push((end.saturating_sub(LONGEST)..end).filter_map(ending_from).max());
        if cuts.iter().rev().take(LONGEST).all(Option::is_none) {
            return false;
        }
    }
    units.is_empty() || cuts[units.len()] == Some(true)
}

fn is_symbol(c: char) -> bool {
    !c.is_alphanumeric() && !unicode_normalization::char::is_combining_mark(c)
}
