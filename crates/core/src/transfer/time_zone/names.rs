//! The one zone that a few words name, if they name only one.

use std::cmp::Reverse;
use std::sync::LazyLock;

use chrono::{DateTime, Offset};
use chrono_tz::{TZ_VARIANTS, Tz};
use regex::Regex;

const EVERYDAY: [(Tz, &str); 15] = [
    (Tz::Asia__Shanghai, "asia/beijing|beijing|china|北京|上海|中国|中國|东八|東八"),
    (Tz::Asia__Taipei, "taiwan|台北|臺北|台湾|台灣"),
    (Tz::Asia__Hong_Kong, "hkt|香港"),
    (Tz::Asia__Singapore, "sgt|新加坡"),
    (Tz::Asia__Tokyo, "jst|japan|东京|東京|日本"),
    (Tz::Asia__Seoul, "kst|south korea|korea|首尔|首爾"),
    (Tz::Asia__Jakarta, "wib"),
    (Tz::Asia__Kolkata, "india"),
    (Tz::Europe__Moscow, "msk"),
    (Tz::Europe__London, "uk|england|伦敦|倫敦"),
    (Tz::Europe__Berlin, "cet|cest|central european|germany|柏林"),
    (Tz::America__New_York, "et|est|edt|eastern|美东|美東|纽约|紐約"),
    (Tz::America__Chicago, "ct|cdt|central|芝加哥"),
    (Tz::America__Denver, "mt|mst|mdt|mountain"),
    (Tz::America__Los_Angeles, "pt|pst|pdt|pacific|san francisco|california|美西|洛杉矶"),
];

/// Words that may stand beside a place or an everyday name and leave its meaning alone.
const FILLERS: &str = "time|zone|timezone|standard|daylight|summer|local|location|city|is|in|the|\
    us|usa|cst|ist|bst|aest|aedt|eet|eest|brt|france|spain|italy|portugal|netherlands|poland|\
    russia|brazil|时间|時間|标准|標準|是|为|為|在";

const DENIALS: &str = "not|never|was|formerly|previously|不是|不在|以前|之前";

/// Zones that keep an offset of no whole hours all year.
const FRACTIONAL: [(i32, &str); 6] = [
    (210, "Asia/Tehran"),
    (270, "Asia/Kabul"),
    (330, "Asia/Kolkata"),
    (345, "Asia/Kathmandu"),
    (390, "Asia/Yangon"),
    (570, "Australia/Darwin"),
];

static OFFSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|utc|gmt|\() ?([-+−–]) ?([0-9]{1,2})(?::?([0-9]{2})|\.(5))?")
        .expect("the pattern is fixed, and tested")
});

/// Each IANA name as it is looked for, the longest first.
static NAMES: LazyLock<Vec<(String, Tz)>> = LazyLock::new(|| {
    let zones = TZ_VARIANTS.into_iter().filter(|zone| zone.name().contains('/'));
    let spelled = |zone: Tz| (zone.name().to_lowercase().replace('_', " "), zone);
    let mut names = Vec::from_iter(zones.map(spelled));
    names.sort_by_key(|(name, _)| Reverse(name.len()));
    names
});

/// All that a text in lower case says about zones.
pub struct Mentions {
    named: Vec<Tz>,
    cities: Vec<Tz>,
    everyday: Vec<Tz>,
    /// In minutes east of Greenwich.
    offsets: Vec<i32>,
    /// It says UTC or GMT with no offset.
    greenwich: bool,
    /// It says nothing else, unlike `GMT/BST`.
    is_utc: bool,
    denied: bool,
    /// Other words, such as those of `London, Ontario`, may change what a name means.
    qualified: bool,
}

impl Mentions {
    pub fn of(text: &str) -> Self {
        let mut rest = text.replace(" / ", "/").replace('_', " ");
        let named = taken(&mut rest, NAMES.iter().map(|(name, zone)| (*zone, name.as_str())));
        let offsets = Vec::from_iter(OFFSET.captures_iter(&rest).filter_map(|at| minutes(&at)));
        rest = OFFSET.replace_all(&rest, " ").into_owned();
        let cities = NAMES.iter().filter_map(|(name, zone)| Some((*zone, city(name)?)));
        let cities = taken(&mut rest, cities);
        let everyday = taken(&mut rest, EVERYDAY.into_iter());
        let (greenwich, denied) = (take(&mut rest, "utc|gmt"), take(&mut rest, DENIALS));
        let is_utc = greenwich && !rest.contains(char::is_alphanumeric);
        take(&mut rest, FILLERS);
        // A Chinese name that opens the text is no abbreviation, and has no namesake.
        let mut names = EVERYDAY.iter().flat_map(|(_, names)| names.split('|'));
        let is_plain = names.any(|name| !name.is_ascii() && text.starts_with(name));
        let qualified = !is_plain && rest.contains(char::is_alphanumeric);
        Self { named, cities, everyday, offsets, greenwich, is_utc, denied, qualified }
    }

    pub fn is_empty(&self) -> bool {
        self.zones().next().is_none() && self.offsets.is_empty() && !self.greenwich
    }

    fn zones(&self) -> impl Iterator<Item = Tz> {
        // `Eastern` beside `Australia/Sydney`, or `PST` beside `UTC+8`, is another place's.
        let is_meant = |zone: &&Tz| {
            self.named.is_empty() && self.offsets.iter().all(|at| offsets(**zone).contains(at))
        };
        let everyday = self.everyday.iter().filter(is_meant);
        self.named.iter().chain(&self.cities).chain(everyday).copied()
    }

    /// Nothing, unless all the mentions agree.
    pub fn zone(&self) -> Option<Tz> {
        if self.denied {
            return None;
        }
        let Some(zone) = self.zones().next() else {
            return match self.offsets[..] {
                [] => self.is_utc.then_some(Tz::UTC),
                [first, ..] => fixed(first).filter(|_| self.offsets.iter().all(|at| *at == first)),
            };
        };
        let mut stated = self.offsets.iter().copied().chain(self.greenwich.then_some(0));
        let is_sure = !self.qualified || !self.named.is_empty() || !self.offsets.is_empty();
        let is_alone = self.zones().all(|other| agree(zone, other));
        (is_sure && is_alone && stated.all(|at| offsets(zone).contains(&at))).then_some(zone)
    }
}

/// Whether they have the same standard time, as Paris and `CET` do.
pub fn agree(one: Tz, other: Tz) -> bool {
    offsets(one).iter().min() == offsets(other).iter().min()
}

/// In minutes, in January and July 2025.
fn offsets(zone: Tz) -> [i32; 2] {
    [1_736_899_200, 1_752_537_600].map(|seconds| {
        let time = DateTime::from_timestamp(seconds, 0).unwrap_or_default();
        time.with_timezone(&zone).offset().fix().local_minus_utc() / 60
    })
}

fn city(name: &str) -> Option<&str> {
    const REGIONS: [&str; 5] = ["africa", "america", "asia", "australia", "europe"];
    const NO_CITIES: [&str; 5] = ["north", "south", "west", "act", "victoria"];
    let (region, city) = name.split_once('/')?;
    (REGIONS.contains(&region) && !NO_CITIES.contains(&city)).then_some(city)
}

/// The zones whose words were taken out of `text`.
fn taken<'a>(text: &mut String, zones: impl Iterator<Item = (Tz, &'a str)>) -> Vec<Tz> {
    zones.filter(|(_, words)| take(text, words)).map(|(zone, _)| zone).collect()
}

/// Takes `words`, which have bars between them, out of `text`, and says whether any was there.
pub fn take(text: &mut String, words: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    let mut found = false;
    for word in words.split('|') {
        while let Some(at) = text.match_indices(word).map(|(at, _)| at).find(|&at| {
            !word.is_ascii()
                || !(text[..at].ends_with(is_letter)
                    || text[at + word.len()..].starts_with(is_letter))
        }) {
            text.replace_range(at..at + word.len(), " ");
            found = true;
        }
    }
    found
}

fn minutes(found: &regex::Captures<'_>) -> Option<i32> {
    let number = |group| found.get(group).and_then(|digits| digits.as_str().parse().ok());
    let minutes: i32 = number(2)? * 60 + number(3).or(number(4).map(|_| 30)).unwrap_or(0);
    Some(if &found[1] == "+" { minutes } else { -minutes })
}

/// The database's fixed zones count westwards.
fn fixed(minutes: i32) -> Option<Tz> {
    match minutes {
        0 => Some(Tz::UTC),
        _ if minutes % 60 == 0 => format!("Etc/GMT{:+}", -minutes / 60).parse().ok(),
        _ => FRACTIONAL.iter().find(|(offset, _)| *offset == minutes)?.1.parse().ok(),
    }
}
