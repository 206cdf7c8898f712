# What `scripts/soak guest` runs in one boot of scripts/guest: the tests whose outcome depends on a
# kernel that CI lacks. Emulation is slow, so they are few.
require 'minitest'

TESTS = {
  'faults/memory_limit_snapshots' => %w[reading_with_any_cpu collecting_with_a_cpu_quota],
  'faults/memory_limit_commands' => %w[a_stalled_memprof_with_oom_score_adj_1000 files_on_tmpfs],
  'faults/snapshot' => %w[in_a_parent_group]
}.freeze

abort 'this needs cgroup v2; run it with scripts/guest' unless File.exist?('/sys/fs/cgroup/cgroup.controllers')
TESTS.each_key { require_relative "integration/#{_1}_test" }
Target.const_set(:TIMEOUT, 10 * Target.send(:remove_const, :TIMEOUT))
ARGV.unshift('--name', "/#{TESTS.values.join('|')}/")
