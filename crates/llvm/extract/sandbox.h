// Questions that LLVM may answer by crashing, put to it in a child process.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

using namespace llvm;

// Writes the answers from `first` on to a pipe, one line of JSON each.
[[noreturn]] inline void answerFrom(size_t first, size_t count,
                                    function_ref<json::Value(size_t)> question, int pipe) {
  const unsigned secondsPerQuestion = 20;
  const rlimit noCoreFile{0, 0};
  setrlimit(RLIMIT_CORE, &noCoreFile);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  raw_fd_ostream out(pipe, /*shouldClose=*/false);
  for (size_t at = first; at < count; at++) {
    alarm(secondsPerQuestion);
    out << formatv("{0}\n", question(at)).str();
    out.flush();
  }
  _exit(0);
}

// The answers to the questions below `count`, with null for each on which LLVM crashed or hung.
// After a crash, a new child goes on with the next question.
inline std::vector<json::Value> askEach(size_t count, function_ref<json::Value(size_t)> question) {
  std::vector<json::Value> answers;
  while (answers.size() < count) {
    int ends[2];
    pid_t child = pipe(ends) ? -1 : fork();
    if (child < 0)
      report_fatal_error("cannot start a process", /*gen_crash_diag=*/false);
    if (child == 0)
      answerFrom(answers.size(), count, question, ends[1]);
    close(ends[1]);
    std::string text;
    char piece[4096];
    for (ssize_t length = 0; (length = read(ends[0], piece, sizeof piece)) > 0;)
      text.append(piece, length);
    close(ends[0]);
    waitpid(child, nullptr, 0);
    for (StringRef rest = text; rest.contains('\n'); rest = rest.split('\n').second)
      answers.push_back(cantFail(json::parse(rest.split('\n').first)));
    if (answers.size() < count)
      answers.emplace_back(nullptr);
  }
  return answers;
}

// One question in a child of its own, for those that may also damage LLVM without a crash.
inline json::Value askAlone(function_ref<json::Value()> question) {
  return askEach(1, [&](size_t) { return question(); }).front();
}

// The objects in all the answers that are arrays.
inline std::vector<json::Object> gather(size_t count, function_ref<json::Value(size_t)> question) {
  std::vector<json::Object> all;
  for (json::Value &answer : askEach(count, question))
    if (json::Array *entries = answer.getAsArray())
      for (json::Value &entry : *entries)
        all.push_back(std::move(*entry.getAsObject()));
  return all;
}
