//! A region of C++ or Fortran, between `#pragma tuner start NAME` and `#pragma tuner stop`, or `!$tuner` lines alike.

use super::spec::Argument;
use crate::space::Values;
use crate::ui::did_you_mean;
use serde_json::Value as Json;

/// Each text starts with a `#line`.
#[derive(Default)]
pub struct Region {
    pub body: String,
    /// These run before and after it, and are not timed.
    pub initialize: String,
    pub deinitialize: String,
    /// The `use` statements of Fortran that come before it.
    pub uses: String,
    /// What follows its name: `x(float*:N) n(int:N)`.
    declarations: String,
}

/// The words after `#pragma` or Fortran's `!$`.
pub fn directive(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let pragma = line.strip_prefix('#').and_then(|rest| rest.trim_start().strip_prefix("pragma"));
    pragma.or_else(|| ["!$", "c$", "C$", "*$"].iter().find_map(|sentinel| line.strip_prefix(sentinel))).map(str::trim)
}

impl Region {
    pub fn find(text: &str, name: &str) -> Result<Self, String> {
        let (mut region, mut names) = (Self::default(), Vec::new());
        let (mut place, mut open) = ((1, "\"\""), None::<(&str, String)>);
        for line in text.lines() {
            let renumbered = line.strip_prefix("#line ").and_then(|rest| rest.split_once(' '));
            place = renumbered.map_or((place.0 + 1, place.1), |(number, file)| (number.parse().unwrap_or(1), file));
            let marker = directive(line).and_then(|words| words.strip_prefix("tuner")).unwrap_or_default().trim_start();
            let (verb, rest) = marker.split_once(char::is_whitespace).unwrap_or((marker, ""));
            match (verb, &mut open) {
                ("start" | "initialize" | "deinitialize", _) => {
                    let (own, declarations) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
                    names.extend((verb == "start").then_some(own));
                    let is_wanted = verb != "start" || own == name;
                    open = is_wanted.then(|| (verb, format!("#line {} {}\n", place.0, place.1)));
                    region.declarations += if verb == "start" && is_wanted { declarations } else { "" };
                }
                ("stop", _) => match open.take() {
                    Some(("start", lines)) => region.body = lines,
                    Some(("initialize", lines)) => region.initialize += &lines,
                    Some((_, lines)) => region.deinitialize += &lines,
                    None => {}
                },
                (_, Some((_, lines))) => *lines += &format!("{line}\n"),
                _ if region.body.is_empty() && line.trim_start().to_lowercase().starts_with("use ") => {
                    region.uses += &format!("{line}\n")
                }
                _ => {}
            }
        }
        match region.body.as_str() {
            "" if names.contains(&name) => Err(format!("the region `{name}` has no `tuner stop`")),
            "" => Err(format!("no line says `tuner start {name}`; {}", did_you_mean(name, names))),
            _ => Ok(region),
        }
    }

    /// The arguments that the first line declares. Arrays are random.
    pub fn arguments(&self) -> Result<Vec<Argument>, String> {
        let argument = |declaration: &str| {
            let unreadable = || {
                format!(
                    "cannot read `{}` after `tuner start`; write `x(float*:SIZE)` or `n(int:VALUE)`",
                    declaration.trim()
                )
            };
            let (name, (ty, sizes)) = declaration
                .split_once('(')
                .and_then(|(name, rest)| Some((name, rest.split_once(':')?)))
                .ok_or_else(unreadable)?;
            let plain = Argument {
                name: name.trim().to_owned(),
                ty: Some(ty.replace('*', "").trim().to_owned()),
                ..Argument::default()
            };
            Ok(if ty.contains('*') {
                Argument { size: Json::from_iter(sizes.split(',').map(str::trim)), random: true.into(), ..plain }
            } else {
                Argument { value: sizes.trim().into(), ..plain }
            })
        };
        self.declarations.split(')').filter(|declaration| !declaration.trim().is_empty()).map(argument).collect()
    }

    /// The macros of `text` that are plain numbers, which such sizes name. One with several values needs `[constants]`.
    pub fn sizes(text: &str) -> Values {
        fn definition(line: &str) -> Option<(&str, Option<i64>)> {
            let (name, rest) = line.trim_start().strip_prefix("#define")?.trim().split_once(char::is_whitespace)?;
            let value = rest.split("//").next()?.split("/*").next()?;
            Some((name, value.trim().trim_matches(['(', ')']).parse().ok()))
        }
        let all: Vec<_> = text.lines().filter_map(definition).collect();
        let is_sole = |(name, value): &&(&str, _)| all.iter().all(|(other, theirs)| other != name || theirs == value);
        all.iter().filter(is_sole).filter_map(|&(name, value)| Some((name.to_owned(), value?.into()))).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_size_is_read_past_its_comment_and_never_guessed() {
        let text = "#define A (8) // items\n#if X\n#define B 1\n#else\n#define B 2\n#endif\n#define C 3 /* c */\n#define D 8 / 2";
        assert_eq!(serde_json::json!(super::Region::sizes(text)), serde_json::json!({"A": 8, "C": 3}));
    }
}
