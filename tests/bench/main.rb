# frozen_string_literal: true

# The driver behind scripts/bench, which installs what it needs and checks its arguments.
#
#   benchmarks/  one class a benchmark: what it measures, how, and against which limits
#   support/     processes, profilers, statistics and tables
#   targets/     the programs that are measured
#   redmine/     the application that scripts/redmine serves, and its load

require 'tmpdir'

module Bench
  Error = Class.new(StandardError)

  ROOT = File.expand_path('../..', __dir__)
  SYSTEM_RUBY = RbConfig.ruby
end

%w[support benchmarks].each do |folder|
  Dir[File.join(__dir__, folder, '*.rb')].each { |file| require file }
end

module Bench
  BENCHMARKS = {
    'loop' => Loop, 'redmine' => RedmineCpu, 'stall' => Stall, 'memory' => Memory, 'scale' => Scale,
    'snapshot' => Snapshot, 'saving' => Saving, 'tracers' => Tracers, 'native' => Native,
    'default' => Default, 'leaks' => LeaksWait, 'steady' => Steady, 'watch' => Watch
  }.freeze

  # Returns whether every measurement could be made.
  def self.main(arguments)
    quick = arguments.include?('--quick')
    names = arguments - ['--quick']
    names = BENCHMARKS.keys if names.empty?

    report = Report.new
    report.title("memprof benchmarks#{' (quick run: not for quoting)' if quick}")
    report.text(Machine.description)
    Machine.pin(Process.pid, :tools)
    measured = names.map { |name| run(name, report, quick) }
    report.summary
    measured.all?
  end

  def self.run(name, report, quick)
    dir = Dir.mktmpdir('memprof-bench')
    ENV['MEMPROF_HOME'] = File.join(dir, 'state')
    BENCHMARKS.fetch(name).new(report, quick: quick).run
    true
  rescue Error, RedmineClient::Error, SystemCallError => e
    warn "bench: #{name} failed: #{e.message}"
    false
  ensure
    # A keeper may still be writing its last lines, which is no reason to fail.
    FileUtils.rm_rf(dir)
  end
end

# Without this, the targets' results would depend on the caller's shell.
ENV.delete_if { |name, _| name.match?(/\A(RUBY|GEM_|BUNDLE|DEBUGINFOD_URLS\z)/) }
$stdout.sync = true
exit Bench.main(ARGV)
