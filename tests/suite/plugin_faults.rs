//! The wrong results that XLA's CPU compiler gives by default, and plugins that lack a flag against one.

use jab_profiler::prelude::*;
use jab_profiler::{ErrorKind, Module};
use tempfile::tempdir;

use crate::support::{
    ALWAYS_XNNPACK, altered_plugin, assert_contains, child, in_every_mode, passes, values, vector,
};

#[test]
fn a_lookup_in_a_constant_table_keeps_its_order() {
    #[profile]
    fn look_up(x: &Array) -> [Array; 2] {
        let table = Array::from_slice(&[10, 11, 12, 20, 21, 22], &[2, 3]);
        let cube = Array::from_slice(&[0, 1, 2, 3, 4, 5, 6, 7], &[2, 2, 2]);
        [x + (table.take(&vector(&[2, 0]), 1) + 1), x - (-cube.take(&vector(&[1, 0]), 2))]
    }
    in_every_mode(|_| {
        let [flat, deep] = look_up(&Array::zeros(&[2, 2], DType::I32));
        assert_eq!(values::<i32>(&flat), [13, 11, 23, 21]);
        assert_eq!(values::<i32>(&deep), [1, 0, 3, 2, 5, 4, 7, 6]);
    });
}

#[test]
fn so_does_one_in_a_module() {
    let text = r#"func.func @main(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
        %table = stablehlo.constant dense<[[10, 11, 12], [20, 21, 22]]> : tensor<2x3xi32>
        %columns = stablehlo.constant dense<[[2], [0]]> : tensor<2x1xi32>
        %found = "stablehlo.gather"(%table, %columns) {slice_sizes = array<i64: 2, 1>,
            dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [1],
                start_index_map = [1], index_vector_dim = 1>}
            : (tensor<2x3xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
        %negated = stablehlo.negate %found : tensor<2x2xi32>
        %y = stablehlo.add %x, %negated : tensor<2x2xi32>
        return %y : tensor<2x2xi32>
    }"#;
    let results = Module::parse("lookup", text).unwrap().call(&[Array::zeros(&[2, 2], DType::I32)]);
    assert_eq!(values::<i32>(&results[0]), [-12, -10, -22, -20]);
}

#[test]
fn a_plugin_that_lacks_a_flag_is_used_only_if_it_lacks_the_fault_too() {
    let Some(command) = child(|| match (vector(&[1_f32]) + 1).item::<f32>() {
        Ok(sum) => println!("sum {sum}"),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Plugin);
            println!("{error}");
        }
    }) else {
        return;
    };
    let folder = tempdir().unwrap();
    // Word 25 of the table is `PJRT_Client_Compile`. If the options have the flag, this adds one that
    // XLA does not know, and that has the flag's name in its own.
    let plugin = altered_plugin(
        folder.path(),
        r#"char* getenv(const char*);
           void* memmem(const void*, size_t, const void*, size_t);
           static void* (*compile)(size_t*);
           static void* refuse(size_t* args) {
             char options[1024], *flag = getenv("FLAG");
             int len = strlen(flag);
             if (memmem((void*)args[4], args[5], flag, len)) {
               memcpy(options, (void*)args[4], args[5]);
               args[5] += sprintf(options + args[5], "\x3a%c\x0a%c%s!\x12\x02\x10\x01", len + 7, len + 1, flag);
               args[4] = (size_t)options;
             }
             return compile(args);
           }"#,
        "compile = (void*)api[25]; api[25] = (size_t)refuse;",
    );
    let run = |flag: &str, defaults: &str| {
        passes(
            command().env("JAB_PJRT_PLUGIN", &plugin).env("FLAG", flag).env("XLA_FLAGS", defaults),
        )
        .0
    };
    for (flag, with_fault, effect) in [
        ("xla_cpu_use_xnnpack", ALWAYS_XNNPACK, "a matrix product"),
        ("xla_cpu_enable_fast_min_max", "", "drops NaNs"),
        ("xla_disable_hlo_passes", "", "permuted"),
    ] {
        assert_contains(&run(flag, with_fault), &["gives wrong results", flag, effect]);
    }
    assert_contains(&run("xla_cpu_use_xnnpack", "--xla_cpu_use_xnnpack=false"), &["sum 2"]);
}

#[test]
fn a_product_reads_its_operands_afresh_when_their_memory_is_used_again() {
    #[profile]
    fn product(x: &Array, w: &Array) -> Array {
        x.matmul(w)
    }
    #[profile]
    fn raise(w: Array) -> Array {
        w + 1
    }
    let Some(command) = child(|| {
        let x = Array::ones(&[256, 256], DType::F32);
        let mut w = Array::zeros(&[256, 256], DType::F32);
        for level in 1..=4 {
            w = raise(w);
            let corners = [product(&x, &w), x.matmul(&w)].map(|it| it.to_vec::<f32>().unwrap()[0]);
            assert_eq!(corners, [256.0 * level as f32; 2]);
        }
    }) else {
        return;
    };
    passes(command().env("XLA_FLAGS", ALWAYS_XNNPACK));
}

#[test]
fn passes_that_the_user_switches_off_stay_off_beside_ours() {
    let Some(command) = child(a_lookup_in_a_constant_table_keeps_its_order) else { return };
    let folder = tempdir().unwrap();
    let flags =
        format!("--xla_disable_hlo_passes=cse,dce --xla_dump_to={}", folder.path().display());
    passes(command().env("XLA_FLAGS", flags));
    let mut files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let options = files.find(|file| file.extension().unwrap() == "debug_options").unwrap();
    let names = ["\"cse\"", "\"dce\"", "\"constant_folding\""];
    assert_contains(&std::fs::read_to_string(options).unwrap(), &names);
}
