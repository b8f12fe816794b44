//! One form for a Chinese character, whether it is written in Simplified or Traditional script.

use std::collections::HashMap;
use std::sync::LazyLock;

use hanconv::RawDictionary;

/// OpenCC's tables, in a version that is pinned because the index depends on them.
static SIMPLIFIED: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
    let pair = |(from, to): (&str, &str)| from.chars().next().zip(to.chars().next());
    let standard: HashMap<_, _> = RawDictionary::TSCharacters.iter().filter_map(pair).collect();
    let regional = RawDictionary::TWVariants.iter().chain(RawDictionary::HKVariants.iter());
    let regional: HashMap<_, _> = regional.filter_map(pair).map(|(from, to)| (to, from)).collect();
    let step = |c: char| {
        let c = regional.get(&c).unwrap_or(&c);
        *standard.get(c).unwrap_or(c)
    };
    // A character's Simplified form may be another's Traditional one.
    standard.keys().chain(regional.keys()).map(|c| (*c, step(step(step(*c))))).collect()
});

/// By character and not by phrase, so that a word folds alike in any sentence.
pub fn simplified(c: char) -> char {
    if c < '\u{3400}' { c } else { SIMPLIFIED.get(&c).copied().unwrap_or(c) }
}
