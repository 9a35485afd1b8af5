// Sets an environment variable for the length of a scope.
#pragma once

#include <cstdlib>
#include <string>

class scoped_variable {
public:
    scoped_variable(const char* name, const std::string& value) : name_{name} { set(value.c_str()); }
    scoped_variable(const scoped_variable&) = delete;
    scoped_variable& operator=(const scoped_variable&) = delete;
    ~scoped_variable() { set(nullptr); }

private:
    void set(const char* value) const {
#if defined(_WIN32)
        _putenv_s(name_, value != nullptr ? value : "");
#else
        static_cast<void>(value != nullptr ? setenv(name_, value, 1) : unsetenv(name_));
#endif
    }

    const char* name_;
};
