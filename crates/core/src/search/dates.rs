//! A date that a query names, as in "May 2023", "2023-05-08" or "5月8日".

use std::sync::LazyLock;

use chrono::{Datelike, Days, NaiveDate};
use regex::Regex;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// People tell of an event some days after it.
const TOLD_WITHIN_DAYS: u64 = 7;
const MONTH_BOOST: f32 = 2.0;
const YEAR_BOOST: f32 = 1.25;

static NUMERIC: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"[0-9]{4}[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2}))?|([0-9]{1,2}) ?[月월] ?(?:([0-9]{1,2}) ?[日号號일])?").ok()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    year: Option<i32>,
    month: Option<u32>,
    day: Option<u32>,
}

impl Period {
    pub fn named_in(text: &str) -> Option<Self> {
        let numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let year = numbers.into_iter().find(|year| (1900..2200).contains(year));
        let (month, day) = numeric(text)
            .or_else(|| spelt(text))
            .map_or((None, None), |(month, day)| (Some(month), day));
        (year.is_some() || month.is_some()).then_some(Self { year, month, day })
    }

    pub fn boost(self, said: NaiveDate) -> f32 {
        let holds = |date: NaiveDate| {
            self.year.is_none_or(|year| year == date.year())
                && self.month.is_none_or(|month| month == date.month())
                && self.day.is_none_or(|day| day == date.day())
        };
        let mut days_before =
            (0..=TOLD_WITHIN_DAYS).filter_map(|days| said.checked_sub_days(Days::new(days)));
        match (days_before.any(holds), self.month) {
            (false, _) => 1.0,
            (true, Some(_)) => MONTH_BOOST,
            (true, None) => YEAR_BOOST,
        }
    }
}

fn numeric(text: &str) -> Option<(u32, Option<u32>)> {
    let found = NUMERIC.as_ref()?.captures(text)?;
    let number = |group: usize| found.get(group)?.as_str().parse().ok();
    Some((number(1).or(number(3))?, number(2).or(number(4))))
}

fn spelt(text: &str) -> Option<(u32, Option<u32>)> {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let number = |at: Option<usize>| {
        words.get(at?)?.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()
    };
    words.iter().enumerate().find_map(|(at, word)| {
        let month = (1..).zip(MONTHS).find(|(_, month)| word.eq_ignore_ascii_case(month))?.0;
        let beside = [number(at.checked_sub(1)), number(Some(at + 1))];
        // "may" and "march" are also verbs.
        let is_month =
            beside.iter().any(Option::is_some) || (at > 0 && word.starts_with(char::is_uppercase));
        is_month.then(|| (month, beside.into_iter().flatten().find(|day| *day <= 31)))
    })
}
