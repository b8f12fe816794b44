//! Seeded English and Chinese text whose words follow Zipf's law.

const VOCABULARY: usize = 30_000;
const COMMON_ENGLISH: &str = "the i to a and you it of that is in my for have with like time good really know day work people think";
const COMMON_CHINESE: &str = "的 我 了 是 你 在 不 有 我们 今天 喜欢 觉得 时候 工作 朋友 茶";
const SYLLABLES: [&str; 16] = [
    "ba", "ko", "mi", "tu", "ren", "sa", "lo", "vi", "dan", "pu", "gor", "ni", "fa", "zu", "hel",
    "wo",
];
const CHARACTERS: usize = 3_000;

#[derive(Clone, Copy)]
pub enum Language {
    English,
    Chinese,
}

pub struct Writer {
    state: u64,
    /// The running sum of 1/rank.
    weights: Vec<f64>,
    english: Vec<String>,
    chinese: Vec<String>,
}

impl Writer {
    pub fn new(seed: u64) -> Self {
        let weights = (1..=VOCABULARY).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        let vocabulary = |common: &str, word: fn(usize) -> String| {
            common.split(' ').map(str::to_owned).chain((0..).map(word)).take(VOCABULARY).collect()
        };
        Self {
            state: seed,
            weights: weights.collect(),
            english: vocabulary(COMMON_ENGLISH, english),
            chinese: vocabulary(COMMON_CHINESE, chinese),
        }
    }

    /// 5 to 30 words.
    pub fn message(&mut self, language: Language) -> String {
        let count = 5 + (self.random() * 26.0) as usize;
        self.words(language, count)
    }

    /// 3 to 8 words, as common as those of messages, within a question's frame.
    pub fn question(&mut self, language: Language) -> String {
        let count = 3 + (self.random() * 6.0) as usize;
        let words = self.words(language, count);
        match language {
            Language::English => format!("What did people think about {words}?"),
            Language::Chinese => format!("我们什么时候说过{words}？"),
        }
    }

    fn words(&mut self, language: Language, count: usize) -> String {
        let draws: Vec<f64> =
            (0..count).map(|_| self.random() * self.weights[VOCABULARY - 1]).collect();
        let (vocabulary, space) = match language {
            Language::English => (&self.english, " "),
            Language::Chinese => (&self.chinese, ""),
        };
        let word = |draw: &f64| vocabulary[self.weights.partition_point(|sum| sum < draw)].as_str();
        draws.iter().map(word).collect::<Vec<_>>().join(space)
    }

    /// From 0 up to 1. A fixed generator, so that no upgrade of a crate changes the text.
    fn random(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

fn english(n: usize) -> String {
    let base = SYLLABLES.len();
    let digits = std::iter::successors(Some(n + base), |n| (*n >= base).then_some(n / base));
    digits.map(|n| SYLLABLES[n % base]).collect()
}

fn chinese(n: usize) -> String {
    let characters = [n, n * 7 + n / CHARACTERS + 1_000].into_iter();
    characters.filter_map(|n| char::from_u32(0x4e00 + (n % CHARACTERS) as u32)).collect()
}
