//! T1's `Arguments` and `ReferenceArguments`.

use super::table::Table;
use crate::job::spec::{Argument, Compare, Fill, Memory, Tolerance, plain};
use crate::job::{Mistake, Spec};
use crate::ui::did_you_mean;
use serde_json::{Value as Json, json};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Scalar,
    Vector,
    Local,
    Symbol,
}

#[derive(Clone, Copy)]
enum Filling {
    Constant,
    Random,
    Generator,
    Raw,
}

pub fn read(kernel: Table<'_>, spec: &mut Spec) -> Result<(), Mistake> {
    let mut names = Vec::new();
    for (table, position) in kernel.tables("Arguments").into_iter().zip(1..) {
        let given = table.text("Name").unwrap_or_default();
        let is_usable = ktune_syntax::tokens::words(&given).next() == Some(&given) && !names.contains(&given);
        let name = if is_usable { given.clone() } else { format!("argument_{position}") };
        let argument = argument(table, name, spec)?;
        spec.arguments.push(argument);
        names.push(given);
    }
    for table in kernel.tables("ReferenceArguments") {
        let (_, target) = (table.get("Name"), plain(table.required("TargetName")?));
        let place = names.iter().position(|name| *name == target);
        let unknown = || {
            format!(
                "no argument has the `TargetName` `{target}`; {}",
                did_you_mean(&target, names.iter().map(String::as_str))
            )
        };
        let argument = &mut spec.arguments[place.ok_or_else(unknown)?];
        let methods = [
            ("SideBySideComparison", (Compare::Each, false)),
            ("SideBySideRelativeComparison", (Compare::Each, true)),
            ("AbsoluteDifference", (Compare::TotalError, false)),
        ];
        let (compare, is_relative) = table.choice("ValidationMethod", &methods)?.unwrap_or(methods[0].1);
        argument.tolerance = table.get("ValidationThreshold").as_f64().map(|bound| {
            if is_relative {
                Tolerance { relative: bound, absolute: 0.0 }
            } else {
                Tolerance { relative: 0.0, absolute: bound }
            }
        });
        argument.compare = if argument.tolerance.is_some() { compare } else { Compare::Each };
        (argument.output, argument.expected) = (true, Some(fill(table)?));
    }
    Ok(())
}

fn argument(table: Table<'_>, name: String, spec: &mut Spec) -> Result<Argument, Mistake> {
    table.required("MemoryType")?;
    let places =
        [("Scalar", Place::Scalar), ("Vector", Place::Vector), ("Local", Place::Local), ("Symbol", Place::Symbol)];
    let place = table.choice("MemoryType", &places)?.unwrap_or(Place::Vector);
    let ty = match plain(table.required("Type")?).as_str() {
        // Sixteen floats here, and not a half.
        "float16" => "float32x16".to_owned(),
        "custom" => {
            let bytes = plain(table.required("TypeSize")?);
            spec.structs.insert(format!("custom{bytes}"), json!({"bytes": format!("uint8[{bytes}]")}));
            format!("custom{bytes}")
        }
        other => other.to_owned(),
    };
    let Fill { value, random, seed, file } = if place == Place::Local { Fill::default() } else { fill(table)? };
    let size = match place {
        Place::Scalar => &Json::Null,
        Place::Symbol => table.get("Size"),
        _ if file.is_some() => table.get("Size"),
        _ => table.required("Size")?,
    };
    let is_written = table.choice("AccessType", &[("ReadOnly", false), ("WriteOnly", true), ("ReadWrite", true)])?;
    let is_output =
        table.get("Output").as_f64().or(table.get("Output").as_bool().map(f64::from)).is_some_and(|flag| flag != 0.0);
    let is_constant = table.choice("MemType", &[("Constant", true), ("Global", false)])? == Some(true);
    Ok(Argument {
        unchecked: ty.starts_with("custom") && place == Place::Vector,
        ty: Some(ty),
        size: if place == Place::Scalar && file.is_some() { json!([]) } else { size.clone() },
        memory: match place {
            Place::Local => Memory::Local,
            Place::Symbol => Memory::Constant,
            _ => Memory::Global,
        },
        symbol: is_constant.then(|| name.clone()),
        output: place == Place::Vector && (is_output || is_written == Some(true)),
        name,
        value,
        random,
        seed,
        file,
        ..Argument::default()
    })
}

fn fill(table: Table<'_>) -> Result<Fill, Mistake> {
    let kinds = [
        ("Constant", Filling::Constant),
        ("Random", Filling::Random),
        ("Generator", Filling::Generator),
        ("BinaryRaw", Filling::Raw),
    ];
    let advice = |mistake: Mistake| Mistake {
        cause: format!("{}. `BinaryRaw` also reads an .npy file", mistake.cause),
        ..mistake
    };
    Ok(match table.choice("FillType", &kinds).map_err(advice)?.unwrap_or(Filling::Constant) {
        Filling::Constant => Fill { value: table.required("FillValue")?.clone(), ..Fill::default() },
        Filling::Random => Fill {
            random: true.into(),
            seed: table.get("RandomSeed").as_i64().map(i64::cast_unsigned),
            ..Fill::default()
        },
        Filling::Generator => Fill { value: table.required("DataSource")?.clone(), ..Fill::default() },
        Filling::Raw => Fill { file: Some(plain(table.required("DataSource")?).replace('\\', "/")), ..Fill::default() },
    })
}
