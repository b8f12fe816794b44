//! The owner's time zone, as people write it in `USER.md`.

use std::sync::LazyLock;

use chrono_tz::TZ_VARIANTS;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::text::excerpt;

#[derive(Debug, PartialEq, Eq)]
pub enum Stated {
    /// A name from the IANA database.
    Zone(String),
    /// What stands after the label, which names no zone or more than one.
    Unclear(String),
}

/// Each zone with its everyday names, and the offsets in minutes that may stand beside them.
const EVERYDAY: [(&str, &str, [i32; 2]); 14] = [
    ("Asia/Shanghai", "beijing|china|北京|上海|中国|中國|东八|東八", [480; 2]),
    ("Asia/Taipei", "taiwan|台北|臺北|台湾|台灣", [480; 2]),
    ("Asia/Hong_Kong", "hkt|香港", [480; 2]),
    ("Asia/Singapore", "sgt|新加坡", [480; 2]),
    ("Asia/Tokyo", "jst|japan|东京|東京|日本", [540; 2]),
    ("Asia/Seoul", "kst|korea|首尔|首爾", [540; 2]),
    ("Asia/Jakarta", "wib", [420; 2]),
    ("Asia/Kolkata", "india", [330; 2]),
    ("Europe/Moscow", "msk", [180; 2]),
    ("Europe/Berlin", "cet|cest|central european", [60, 120]),
    ("America/New_York", "et|est|edt|eastern time|us eastern|美东|美東|纽约|紐約", [-300, -240]),
    ("America/Chicago", "ct|cdt|central time|us central", [-360, -300]),
    ("America/Denver", "mt|mst|mdt|mountain", [-420, -360]),
    ("America/Los_Angeles", "pt|pst|pdt|pacific|san francisco|美西|洛杉矶", [-480, -420]),
];

/// Zones that keep an offset of no whole hours all year.
const FRACTIONAL: [(i32, &str); 6] = [
    (210, "Asia/Tehran"),
    (270, "Asia/Kabul"),
    (330, "Asia/Kolkata"),
    (345, "Asia/Kathmandu"),
    (390, "Asia/Yangon"),
    (570, "Australia/Darwin"),
];

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"time[ _-]?zone|(?-u:\b)tz(?-u:\b)|[时時][区區]")
        .expect("the pattern is fixed, and tested")
});

static OFFSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|utc|gmt|\() ?([-+−–]) ?([0-9]{1,2})(?::?([0-9]{2})|\.(5))?")
        .expect("the pattern is fixed, and tested")
});

/// A line that opens with the label comes before a sentence that only holds it.
pub fn stated_in(profile: &str) -> Option<Stated> {
    let text = profile.nfkc().collect::<String>().to_lowercase();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let (mut in_prose, mut unclear) = (None, None);
    for (at, line) in lines.iter().enumerate() {
        let Some(label) = LABEL.find(line) else { continue };
        let (before, after) = (&line[..label.start()], &line[label.end()..]);
        if before.contains(char::is_alphabetic) {
            in_prose = in_prose.or_else(|| named(line).or_else(|| zone_of(&excerpt(after, 24))));
            continue;
        }
        let value = match trimmed(after) {
            // Under a heading, or indented below its label.
            "" => lines.get(at + 1).filter(|next| line.starts_with('#') || next.starts_with(' ')),
            _ => Some(&after),
        };
        let value = excerpt(trimmed(value.unwrap_or(&"")), 80);
        let is_hint = ["your ", "e.g.", "例如", "你的"].iter().any(|hint| value.contains(hint));
        match zone_of(&value) {
            _ if is_hint || value.is_empty() => {}
            Some(zone) => return Some(Stated::Zone(zone)),
            None => unclear = unclear.or(Some(value)),
        }
    }
    in_prose.map(Stated::Zone).or(unclear.map(Stated::Unclear))
}

fn trimmed(value: &str) -> &str {
    value.trim_matches(|c: char| c.is_whitespace() || "*_`:=|\"'[]".contains(c))
}

fn zone_of(value: &str) -> Option<String> {
    let offset = offset(value);
    let everyday = || {
        let mut zones = EVERYDAY.iter().filter(|(_, names, offsets)| {
            names.split('|').any(|name| has_word(value, name))
                && offset.is_none_or(|offset| offsets.contains(&offset))
        });
        zones.next().map(|(zone, ..)| (*zone).to_owned())
    };
    let is_utc = || (has_word(value, "utc") || has_word(value, "gmt")).then_some(0);
    named(value)
        .or_else(|| city(value))
        .or_else(everyday)
        .or_else(|| fixed(offset.or_else(is_utc)?))
}

/// The first IANA name in `value`.
fn named(value: &str) -> Option<String> {
    let value = Some(excerpt(value, 300)).filter(|value| value.contains('/'))?;
    let value = value.replace(" / ", "/").replace('_', " ");
    let found = TZ_VARIANTS.iter().map(|zone| zone.name()).filter_map(|name| {
        let at = value.find(&name.to_lowercase().replace('_', " "))?;
        name.contains('/').then_some((at, std::cmp::Reverse(name.len()), name))
    });
    found.min().map(|(.., name)| name.to_owned())
}

fn city(value: &str) -> Option<String> {
    const REGIONS: [&str; 5] = ["Africa", "America", "Asia", "Australia", "Europe"];
    const NO_CITIES: [&str; 4] = ["North", "South", "West", "Center"];
    let names = TZ_VARIANTS.iter().map(|zone| zone.name());
    let mut cities = names.filter(|name| {
        name.split_once('/').is_some_and(|(region, city)| {
            REGIONS.contains(&region)
                && !NO_CITIES.contains(&city)
                && has_word(value, &city.to_lowercase().replace('_', " "))
        })
    });
    cities.next().map(str::to_owned)
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    text.match_indices(word).any(|(at, _)| {
        !word.is_ascii()
            || !(text[..at].ends_with(is_letter) || text[at + word.len()..].starts_with(is_letter))
    })
}

/// In minutes east of Greenwich.
fn offset(value: &str) -> Option<i32> {
    let found = OFFSET.captures(value)?;
    let number = |group| found.get(group).and_then(|digits| digits.as_str().parse().ok());
    let minutes: i32 = number(2)? * 60 + number(3).or(number(4).map(|_| 30)).unwrap_or(0);
    Some(if &found[1] == "+" { minutes } else { -minutes })
}

/// The database's fixed zones count westwards.
fn fixed(minutes: i32) -> Option<String> {
    match minutes {
        0 => Some("UTC".to_owned()),
        -720..=840 if minutes % 60 == 0 => Some(format!("Etc/GMT{:+}", -minutes / 60)),
        _ => FRACTIONAL
            .iter()
            .find(|(offset, _)| *offset == minutes)
            .map(|(_, zone)| (*zone).to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_zone_as_people_write_it() {
        for (profile, zone) in [
            ("Timezone: Asia/Shanghai", "Asia/Shanghai"),
            ("- **Timezone:** America/Denver (MST)", "America/Denver"),
            ("* __Time zone__: `america/new york`", "America/New_York"),
            ("- **时区**：Asia/Shanghai（GMT+8）", "Asia/Shanghai"),
            ("- **时区**: [UTC+8 北京]", "Asia/Shanghai"),
            ("時區：台北時間", "Asia/Taipei"),
            ("| Timezone | utc+8 |", "Etc/GMT-8"),
            ("TZ = GMT−03:00", "Etc/GMT+3"),
            ("Timezone: +0900", "Etc/GMT-9"),
            ("Timezone: IST (UTC+5:30)", "Asia/Kolkata"),
            ("Timezone: PST", "America/Los_Angeles"),
            ("Timezone: PST (UTC+8)", "Etc/GMT-8"),
            ("Timezone: London (GMT)", "Europe/London"),
            ("## Timezone\n\nEurope/Oslo\n", "Europe/Oslo"),
            ("Likes tea.\n§\nUser is in the Europe/Lisbon timezone.", "Europe/Lisbon"),
            ("用户在杭州，时区 UTC+8。", "Etc/GMT-8"),
            ("Her boss's timezone is Asia/Tokyo.\nTimezone: UTC", "UTC"),
        ] {
            assert_eq!(stated_in(profile), Some(Stated::Zone(zone.into())), "{profile}");
        }
    }

    #[test]
    fn guesses_nothing() {
        for profile in [
            "- **Timezone**: (your timezone, e.g., UTC+8)",
            "- **Timezone:**\n- **Notes:** flies to Asia/Tokyo",
            "Uses DateTime(timezone=True).",
        ] {
            assert_eq!(stated_in(profile), None, "{profile}");
        }
        for value in ["cst", "utc+99"] {
            assert_eq!(
                stated_in(&format!("Timezone: {value}")),
                Some(Stated::Unclear(value.into()))
            );
        }
    }
}
