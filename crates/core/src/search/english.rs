//! One term for the forms of an English word.

use std::collections::HashMap;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// What a stemmer cannot know. Forms that are also other words, such as `left` and `won`, are not here.
const IRREGULAR: &str = "ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break \
brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw drawn:draw \
drove:drive driven:drive fell:fall fallen:fall feet:foot felt:feel flew:fly flown:fly forgot:forget forgotten:forget fought:fight \
found:find gave:give given:give gone:go went:go grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know \
learnt:learn lent:lend lost:lose made:make men:man met:meet paid:pay ran:run rode:ride ridden:ride said:say sang:sing sung:sing \
saw:see seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak stole:steal stolen:steal swam:swim \
taught:teach teeth:tooth thought:think threw:throw thrown:throw told:tell took:take taken:take woke:wake women:woman wore:wear \
worn:wear wrote:write written:write";

static BASE_FORMS: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| IRREGULAR.split(' ').filter_map(|pair| pair.split_once(':')).collect());

/// `word` is in lower case.
pub fn stem(word: &str) -> String {
    let stem = Stemmer::create(Algorithm::English).stem(BASE_FORMS.get(word).unwrap_or(&word));
    // The stemmer keeps `allergi`, from allergy, apart from `allerg`, from allergic.
    stem.strip_suffix('i').filter(|rest| rest.len() >= 5).unwrap_or(&stem).to_owned()
}
