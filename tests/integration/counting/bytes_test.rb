require_relative '../support/integration_test_case'

# The bytes that a default recording counts: slots, and buffers from malloc() or the transient heap.
class CountingBytesTest < IntegrationTestCase
  SIZES = 'counting/sizes.rb'.freeze

  def bytes_at(report, script, mark)
    place = [File.join(TARGETS, script), line_of(script, mark)]
    report['sites'].select { _1.values_at('file', 'line') == place }.sum { _1['allocated_bytes'] }
  end

  def sizes_in(answer) = answer.split.to_h { _1.split('=') }.transform_values { Integer(_1) }

  def assert_sizes(*options, ruby: Rubies::DEBIAN, **memprof_options)
    target = start_ruby(SIZES, ruby: ruby)
    memprof!('attach', target.pid, *options, **memprof_options)
    sizes = sizes_in(target.ask)
    # The Rubies without a standard library are built from Debian's source.
    sizes = sizes_in(start_ruby(SIZES).ask) if ruby.bare
    report = report(target.pid, '--top', 1000)
    assert_equal 16, sizes.size
    # Ruby 2.6 reports a table for a Hash that has none yet.
    sizes.delete('empty_hash') if ruby.series == 206
    counted = sizes.to_h { |mark, _| [mark, bytes_at(report, SIZES, mark)] }
    wrong = sizes.reject { |mark, size| (counted[mark] - size).abs <= size * 0.03 }
    assert_empty(wrong.map { |mark, size| "#{mark}: #{counted[mark]} for #{size}" })
    assert_operator bytes_at(report, SIZES, :collect), :<, 4000
  end

  on_rubies('each_line_agrees_with_object_space', Rubies::ALL + Rubies::OTHER_BUILDS) { assert_sizes(ruby: _1) }
end
