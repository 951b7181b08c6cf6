//! T1, the input format that Kernel Tuner and KTT share.

mod arguments;
mod table;

use super::spec::{Kernel, Launch, Search, items, plain};
use super::{Extent, Mistake, Spec};
use crate::evaluate::BACKENDS;
use serde_json::{Value as Json, json};
use std::path::Path;
use table::{Reader, Table};

/// The job, and what in the file it ignores.
pub fn read(text: &str, folder: &Path, extent: Extent) -> Result<(Spec, Vec<Mistake>), Mistake> {
    let json: Json = serde_json::from_str(text).map_err(|cause| format!("not a T1 file: {cause}"))?;
    let reader = Reader::new(text);
    let (file, mut spec) = (reader.table(&json, "T1"), Spec::default());
    file.required("ConfigurationSpace")?;
    space(file.table("ConfigurationSpace"), &mut spec)?;
    let kernel = file.table("KernelSpecification");
    let size = kernel.get("ProblemSize");
    spec.constants.extend(crate::python::Value::from_json(size).map(|_| ("ProblemSize".to_owned(), size.clone())));
    if extent == Extent::Space {
        return Ok((spec, Vec::new()));
    }
    file.required("KernelSpecification")?;
    spec.kernel = self::kernel(kernel, folder)?;
    spec.launch = launch(kernel, spec.kernel.language.as_deref() == Some("opencl"))?;
    spec.search = search(file)?;
    let backend = spec.kernel.language.as_deref().filter(|language| BACKENDS.contains(language)).unwrap_or("host");
    spec.search.device = device(kernel.table("Device"), backend);
    arguments::read(kernel, &mut spec)?;
    Ok((spec, reader.unused()))
}

fn space(space: Table<'_>, spec: &mut Spec) -> Result<(), Mistake> {
    space.required("TuningParameters")?;
    for param in space.tables("TuningParameters") {
        // The values say the same.
        param.get("Type");
        let long =
            json!({"values": param.required("Values")?, "default": items(param.get("Default")).first(), "is_t1": true});
        // One that is declared again keeps its place and takes the new values, as in Kernel Tuner.
        spec.params.insert(plain(param.required("Name")?), long);
    }
    for condition in space.tables("Conditions") {
        // It is unreliable in real files, and the expression says the same.
        condition.get("Parameters");
        spec.restrictions.push(plain(condition.required("Expression")?));
    }
    Ok(())
}

fn kernel(kernel: Table<'_>, folder: &Path) -> Result<Kernel, Mistake> {
    kernel.required("Language")?;
    let language = kernel.choice(
        "Language",
        &[("OpenCL", "opencl"), ("CUDA", "cuda"), ("HIP", "hip"), ("C", "c++"), ("Fortran", "fortran")],
    )?;
    let file = plain(kernel.required("KernelFile")?).replace('\\', "/");
    // Kernel Tuner also looks above the job's folder, and in the current one.
    let here = std::path::absolute(&file).map(|path| path.to_string_lossy().into_owned());
    let found = [file.clone(), format!("../{file}")].into_iter().chain(here).find(|path| folder.join(path).is_file());
    Ok(Kernel {
        language: if file.ends_with(".hip") { Some("hip") } else { language }.map(str::to_owned),
        file: found.unwrap_or(file).into(),
        entry: Some(plain(kernel.required("KernelName")?)),
        options: items(kernel.get("CompilerOptions")).iter().map(plain).collect(),
        ..Kernel::default()
    })
}

fn launch(kernel: Table<'_>, is_opencl: bool) -> Result<Launch, Mistake> {
    let sizes = |key| {
        let table = kernel.table(key);
        let sizes = ["X", "Y", "Z"].map(|axis| table.get(axis));
        let used = sizes.iter().rposition(|size| !size.is_null()).map_or(0, |last| last + 1);
        Json::from_iter(sizes[..used].iter().map(|&size| if size.is_null() { json!(1) } else { size.clone() }))
    };
    let mut launch =
        Launch { block: sizes("LocalSize"), shared_bytes: kernel.get("SharedMemory").clone(), ..Launch::default() };
    let (problem_size, global_size) = (kernel.get("ProblemSize"), sizes("GlobalSize"));
    let counts_items = kernel.choice("GlobalSizeType", &[("OpenCL", true), ("CUDA", false), ("Vulkan", false)])?;
    if !problem_size.is_null() {
        launch.problem_size = problem_size.clone();
        launch.grid_div =
            ["GridDivX", "GridDivY", "GridDivZ"].into_iter().map(|key| Json::from(items(kernel.get(key)))).collect();
        return Ok(launch);
    }
    kernel.required("GlobalSize")?;
    *if counts_items.unwrap_or(is_opencl) { &mut launch.global } else { &mut launch.grid } = global_size;
    Ok(launch)
}

fn search(file: Table<'_>) -> Result<Search, Mistake> {
    let (table, mut search) = (file.table("Search"), Search::default());
    search.strategy = json!(table.text("Name").map(|name| match name.to_lowercase().as_str() {
        "random" => "random_sample".to_owned(),
        "deterministic" => "brute_force".to_owned(),
        _ => name,
    }));
    let whole = |value: &Json| value.as_f64().map_or(value.clone(), |count| json!(count as i64));
    let seconds =
        |value: &Json| value.as_f64().map_or(value.clone(), |seconds| json!(format!("{}ms", (seconds * 1e3).ceil())));
    for attribute in table.tables("Attributes") {
        match (plain(attribute.required("Name")?), attribute.required("Value")?) {
            (name, value) if name == "max_fevals" => search.max_evals = whole(value),
            (name, value) if name == "time_limit" => search.time_limit = seconds(value),
            (name, value) if name == "seed" => search.seed = whole(value),
            (name, value) => drop(search.options.insert(name, value.clone())),
        }
    }
    for budget in file.tables("Budget") {
        let (_, value) = (budget.required("Type")?, budget.required("BudgetValue")?);
        match budget
            .choice("Type", &[("TuningDuration", 0), ("ConfigurationCount", 1), ("ConfigurationFraction", 2)])?
        {
            Some(0) => search.time_limit = seconds(value),
            Some(1) => search.max_evals = whole(value),
            _ => search.max_fraction = value.clone(),
        }
    }
    Ok(search)
}

/// As `--device` takes it, which counts OpenCL's devices through all platforms.
fn device(device: Table<'_>, backend: &str) -> Json {
    if let Some(name) = device.text("Name").filter(|name| !name.is_empty()) {
        return json!(format!("{backend}:{name}"));
    }
    let (platform, index) = (device.get("PlatformId").as_u64(), device.get("DeviceId").as_u64());
    let before = platform.filter(|&platform| platform > 0 && backend == "opencl").map_or(0, |platform| {
        let earlier = opencl3::platform::get_platforms().unwrap_or_default().into_iter().take(platform as usize);
        earlier
            .map(|platform| platform.get_devices(opencl3::device::CL_DEVICE_TYPE_ALL).map_or(0, |all| all.len() as u64))
            .sum()
    });
    json!(platform.or(index).map(|_| format!("{backend}:{}", before.saturating_add(index.unwrap_or(0)))))
}
