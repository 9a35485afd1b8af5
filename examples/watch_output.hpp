// What watch prints: CSV, or a table that stays at the foot of the terminal.
#pragma once

#include <algorithm>
#include <iomanip>
#include <memtraffic/memtraffic.hpp>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "watch_system.hpp"

namespace watch {

/// A channel, or the sum of a socket (`index` -1) or a tier (`socket` -1 too).
struct row : memtraffic::channel {
    memtraffic::quality quality = memtraffic::quality::unavailable;
};

inline std::vector<row> rows_of(const memtraffic::traffic& t) {
    using memtraffic::tier;
    std::vector<row> rows;
    for (const tier each : {tier::dram, tier::hbm, tier::pmem, tier::cxl}) {
        const auto add_sum = [&](const memtraffic::traffic& part, int socket) {
            rows.push_back({{each, socket, -1, "", part.bytes_read(), part.bytes_written(), part.bytes_total(), {}},
                            part.quality()});
        };
        const memtraffic::traffic whole = t.only(each);
        int socket = -1;
        for (const memtraffic::channel& one : whole.channels()) {
            if (socket < 0) add_sum(whole, -1);
            if (one.socket != socket) add_sum(whole.only_socket(one.socket), one.socket);
            socket = one.socket;
            rows.push_back({one, rows.back().quality});
        }
    }
    return rows;
}

inline std::string fixed(double value, int decimals) {
    std::ostringstream text;
    text << std::fixed << std::setprecision(decimals) << value;
    return text.str();
}

inline constexpr const char* csv_header =
    "time,seconds,level,tier,socket,channel,name,bytes_read,bytes_written,bytes_total,"
    "read_per_second,written_per_second,total_per_second,quality\n";

/// A figure that was not counted is an empty field.
inline std::string csv(const memtraffic::traffic& t, double time) {
    std::ostringstream text;
    for (const row& each : rows_of(t)) {
        text << fixed(time, 6) << ',' << fixed(t.seconds(), 6) << ','
             << (each.socket < 0  ? "tier"
                 : each.index < 0 ? "socket"
                                  : "channel")
             << ',' << each.tier << ',';
        for (const int number : {each.socket, each.index}) text << (number < 0 ? "" : std::to_string(number)) << ',';
        if (each.name.find_first_of(",\"\r\n") == std::string::npos) {
            text << each.name;
        } else {
            text << std::quoted(each.name, '"', '"');
        }
        const auto figures = {each.bytes_read, each.bytes_written, each.bytes_total};
        for (const memtraffic::figure bytes : figures) text << ',' << (bytes ? std::to_string(*bytes) : "");
        for (const memtraffic::figure bytes : figures)
            text << ',' << (bytes && t.seconds() > 0 ? fixed(bytes / t.seconds(), 0) : "");
        text << ',' << each.quality << '\n';
    }
    return text.str();
}

enum class density { full, packed, sums };

/// `packed` puts a socket's channels side by side, and `sums` leaves them out.
inline std::vector<std::string> table(const memtraffic::traffic& t, const std::string& title, density form,
                                      std::size_t columns) {
    const auto rate = [&](memtraffic::figure bytes, int decimals) {
        return bytes && t.seconds() > 0 ? fixed(bytes / t.seconds() / 1e6, decimals) : "n/a";
    };
    const auto line = [](const std::string& label, const std::string& read, const std::string& written,
                         const std::string& total, const std::string& remark) {
        std::ostringstream text;
        text << std::left << std::setw(16) << label << std::right << std::setw(11) << read << std::setw(11) << written
             << std::setw(11) << total << (remark.empty() ? "" : "  ") << remark;
        return text.str();
    };
    std::vector<std::string> lines{
        title, line("MB/s", "read", "written", "total", form == density::sums ? "(no room for channels)" : "")};
    for (const row& each : rows_of(t)) {
        if (each.index >= 0 && form == density::sums) continue;
        if (each.index >= 0 && form == density::packed) {
            std::ostringstream cell;
            cell << std::setw(5) << each.index << ':' << std::setw(6) << rate(each.bytes_read, 0) << '/' << std::left
                 << std::setw(6) << rate(each.bytes_written, 0);
            if (each.index == 0 || lines.back().size() + cell.str().size() >= columns) lines.emplace_back();
            lines.back() += cell.str();
            continue;
        }
        const std::string label = each.socket < 0  ? memtraffic::to_string(each.tier)
                                  : each.index < 0 ? "  socket " + std::to_string(each.socket)
                                                   : "    channel " + std::to_string(each.index);
        lines.push_back(line(label, rate(each.bytes_read, 1), rate(each.bytes_written, 1), rate(each.bytes_total, 1),
                             each.socket < 0 ? memtraffic::to_string(each.quality) : each.name));
    }
    return lines;
}

inline std::string summary(const memtraffic::traffic& whole) {
    std::string text;
    for (const std::string& line :
         table(whole, "Average over " + fixed(whole.seconds(), 2) + " s (" + whole.source() + ")", density::full, 0))
        text += line + '\n';
    return whole.quality() == memtraffic::quality::unavailable ? text : text + to_string(whole) + '\n';
}

/// The terminal's last lines. They are taken out of its scrolling region, so a command's output passes above them.
class footer {
public:
    std::string draw(const memtraffic::traffic& t, double time, terminal_size size, bool shares_screen) {
        const std::size_t room =
            size.rows - std::min(size.rows, shares_screen ? std::max<std::size_t>(2, size.rows / 3) : 2);
        const std::string title = "-- " + fixed(time, 1) + " s (" + t.source() + "), Ctrl-C ends";
        std::vector<std::string> lines;
        for (const density form : {density::full, density::packed, density::sums}) {
            lines = table(t, title, form, size.columns);
            if (lines.size() <= room) break;
        }
        lines.resize(std::min(lines.size(), room));
        std::string text;
        if (lines.size() != height_ || size.rows != size_.rows || size.columns != size_.columns) {
            text = remove();
            height_ = lines.size();
            size_ = size;
            if (height_ == 0) return text;
            // Index, unlike a newline, keeps the column of a line that the command has begun.
            for (std::size_t i = 0; i < height_; ++i) text += "\033D";
            text +=
                "\033[" + std::to_string(height_) + "A\0337\033[1;" + std::to_string(size.rows - height_) + "r\0338";
        }
        text += "\0337\033[m";
        for (std::size_t i = 0; i < height_; ++i) {
            text += "\033[" + std::to_string(size.rows - height_ + i + 1) + ";1H\033[K" +
                    lines[i].substr(0, size.columns - 1);
        }
        return text + "\0338";
    }

    /// Gives the lines back.
    std::string remove() { return std::exchange(height_, 0) == 0 ? "" : "\0337\033[r\0338\033[J"; }

private:
    std::size_t height_ = 0;
    terminal_size size_;
};

}  // namespace watch
