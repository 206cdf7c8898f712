require_relative 'compiling'

# Drives tests/targets/tracers/evaluator.rb, which is `target`.
module Tracing
  include Compiling

  SCRIPT = 'tracers/evaluator.rb'.freeze

  attr_reader :target

  def start_evaluator(setup = nil, **options)
    @target = start_ruby(SCRIPT, **options)
    execute(setup) if setup
    target
  end

  # The value must be made of literals.
  def evaluate(code) = eval(target.ask(code.dump)) # rubocop:disable Security/Eval

  def execute(code) = assert_nil(evaluate("#{code}\nnil"))

  def trace(list, *options) = memprof!('attach', target.pid, '--trace', list, *options)

  def traced(name, *options)
    profile = report(target.pid, *options)
    assert_nil profile['warnings']
    profile.fetch('tracers').fetch(name)
  end

  # From a list of rows, a hash of one column by another.
  def column(rows, key, value) = rows.to_h { _1.values_at(key, value) }

  # From a map of rows, a hash of one column.
  def each_of(rows, value) = rows.select { |_, row| row.is_a?(Hash) }.transform_values { _1[value] }

  # It takes no less than what was slept, and no more than what the target measured around it.
  def assert_time(least_ms, most_ms, time_ms) = assert_includes(least_ms..most_ms, time_ms)

  # Gives the milliseconds that the code took.
  def timed(code)
    clock = 'Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)'
    evaluate("began = #{clock}\n#{code}\n#{clock} - began")
  end

  def extension(name, *flags)
    headers = RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir').map { "-I#{_1}" }
    compile("#{name}.so", '-O2', '-shared', '-fPIC', '-fno-builtin', *headers, "tracers/#{name}.c", *flags)
  end
end
