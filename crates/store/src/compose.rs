//! Checked statements that share pieces of SQL.
//!
//! sqlx's macros join literals with `+`, but cannot expand a macro among them.

/// `sqlx::query!` for a statement in pieces: `compose!(["WITH a AS (", piece!("$1"), ")"], arg)`.
///
/// A piece is a macro that hands its text back, along with all that follows `=>`:
/// `($value:literal => $($then:tt)*) => { compose!(@ ["SELECT ", $value] $($then)*) }`.
macro_rules! compose {
    ([$($pieces:tt)*], $($args:tt)*) => {
        $crate::compose::compose!(@ [] [] [$($pieces)*] $($args)*)
    };
    // The states: text that a piece has handed back, text so far, pieces to come, and arguments.
    (@ [$($new:literal),*] [$($done:literal)*] [] $($args:tt)*) => {
        sqlx::query!("" $(+ $done)* $(+ $new)*, $($args)*)
    };
    (@ [$($new:literal),*] [$($done:literal)*] [$text:literal $(, $($rest:tt)*)?] $($args:tt)*) => {
        $crate::compose::compose!(@ [$text] [$($done)* $($new)*] [$($($rest)*)?] $($args)*)
    };
    (@ [$($new:literal),*] [$($done:literal)*] [$piece:ident!($($with:tt)*) $(, $($rest:tt)*)?] $($args:tt)*) => {
        $piece!($($with)* => [$($done)* $($new)*] [$($($rest)*)?] $($args)*)
    };
    }
pub(crate) use compose;
