// Choosing a source at run time: by name, or the best that this machine has.
#pragma once

#include <string>
#include <vector>

#include "custom.hpp"
#include "cxl.hpp"
#include "imc.hpp"
#include "mchbar.hpp"
#include "simulated.hpp"

namespace memtraffic::detail {

struct named_source {
    const char* name;
    source_function select;
};

/// A function, so that only a file that chooses at run time compiles every source.
inline const auto& named_sources() noexcept {
    static constexpr named_source sources[] = {
        {"imc", &imc::select},       {"mchbar", &mchbar::select},       {"cxl", &cxl::select},
        {"custom", &custom::select}, {"simulated", &simulated::select}, {"none", &none::select},
    };
    return sources;
}

MEMTRAFFIC_COLD inline void select_by_name(selection& out, std::string names) {
    // `source()` joins the parts of a sum with a plus.
    for (char& letter : names) letter = letter == '+' ? ',' : letter == '-' ? '_' : letter;
    std::vector<source_function> chosen;
    std::string_view rest = names;
    for (std::string name; !(name = take_item(rest)).empty();) {
        std::string valid = "use automatic, or one or more of";
        source_function found = nullptr;
        for (const named_source& known : named_sources()) {
            if (name == known.name) found = known.select;
            append(valid, {&known == &named_sources()[0] ? " " : ", ", known.name});
        }
        if (found == nullptr) return add_lines(out.refusals, bad_value("SOURCE", name, valid));
        bool repeated = false;
        for (const source_function earlier : chosen) repeated = repeated || earlier == found;
        if (!repeated) chosen.push_back(found);
    }
    if (chosen.empty()) return add_lines(out.refusals, bad_value("SOURCE", names, "it names no source"));
    select_all(out, chosen.data(), chosen.data() + chosen.size());
}

/// Tries only the sources that this CPU can have, so that `why()` lists only routes that could have worked.
MEMTRAFFIC_COLD inline void select_controllers(selection& out) {
    const cpu_identity& cpu = out.host.cpu();
    if (cpu.maker == vendor::intel) {
        if (find_client_model(cpu) != nullptr) return mchbar::select(out);
        if (find_server_model(cpu) != nullptr) return imc::select(out);
        return select_first(out, {&imc::select, &mchbar::select});
    }
    out.begin("automatic");
    out.refuse(explain_missing_pmu(out.host, "memory controller", ""));
}

MEMTRAFFIC_COLD MEMTRAFFIC_API void select_automatic(selection& out, bool built_for_simulation) {
    const std::string& names = out.wanted.source;
    if (!names.empty() && names != "automatic" && names != "auto") return select_by_name(out, names);
    if (!out.wanted.custom.empty()) return custom::select(out);
    if (built_for_simulation) return simulated::select(out);
    const std::size_t before = out.parts.size();
    select_controllers(out);
    if (out.parts.size() != before) return add_cxl_if_online(out);
}

}  // namespace memtraffic::detail
