require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

class ReportGcTest < IntegrationTestCase
  include HeapTarget

  on_rubies(:garbage_is_not_retained, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_growing(ruby)
    target.ask('address_of GC.disable.to_s')
    memprof!('attach', target.pid)
    ['leak 100 constant', 'leak 2000 churn'].each { target.ask(_1) }
    collections = target.ask('gc_count')
    assert_equal 2100, site(report(target.pid), SCRIPT, :item, 'Item')['retained']

    profile = report(target.pid, '--gc')
    assert_equal [2100, 600, 600 * 40], site(profile, SCRIPT, :item, 'Item').values_at('allocated', 'retained', 'retained_bytes')
    assert_equal profile['objects']['retained_bytes'], profile['sites'].sum { _1['retained_bytes'] }
    assert_equal collections, target.ask('gc_count')
    by_bytes = report(target.pid, '--sort', 'bytes')['sites'].map { _1['retained_bytes'] }
    assert_equal by_bytes.sort.reverse, by_bytes
    usual, sorted, by_count = [[], %w[--sort bytes], %w[--sort allocated]].map do |options|
      memprof!('report', target.pid, '--gc', *options).out[/^ *ALLOCATED .*?\n\n/m]
    end
    assert_match(/ 2,100 +23.4 KiB +600 /, usual)
    assert_equal sorted, usual
    refute_equal by_count, usual
  end

  def test_it_needs_a_live_recording
    target = start_growing
    memprof!('attach', target.pid)
    target.ask('leak 100 constant')
    memprof!('detach', target.pid)
    result = memprof('report', target.pid, '--gc')
    assert_equal [1, ''], [result.status.exitstatus, result.out]
    assert_includes result.err, '--gc needs the heap of a process that is still attached'
  end
end
