//! One kernel in one configuration: everything that a compiler is given.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    pub defines: Vec<(String, String)>,
    pub path: String,
    pub entry: String,
    pub options: Vec<String>,
    pub source: String,
}

impl Unit {
    /// The source behind its defines. Options would not do: OpenCL splits them at every space.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, value) in &self.defines {
            // No value may end its line early, or swallow the next with a backslash or an open comment.
            let value = value.replace(['\n', '\r', '\0'], " ");
            let closing = if value.contains(['\\', '/']) { " /**/" } else { "" };
            text += &format!("#define {name} {value}{closing}\n");
        }
        text + &self.source
    }

    #[cfg(any(feature = "cudarc-019", feature = "opencl3-012"))]
    pub(crate) fn failed_to_compile(&self, log: &str) -> crate::Error {
        let log = log.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        let first = log
            .lines()
            .find(|line| line.contains("error"))
            .or(log.lines().next())
            .unwrap_or("the compiler gave no reason");
        let rest = log.strip_prefix(first).map_or_else(|| format!("\n{log}"), str::to_owned);
        crate::Error::caused_by(
            crate::error::Cause::Compile,
            format!("`{}` does not compile: {}{rest}", self.path, first.trim_start_matches("error: ")),
        )
    }
}
