require_relative '../support/ruby18'

class Ruby18CountingTest < IntegrationTestCase
  include Ruby18

  VALUES = {
    string: { 'String' => 1001 }, array: { 'Array' => 1002 }, hash: { 'Hash' => 1003 }, float: { 'Float' => 1004 },
    bignum: { 'Bignum' => 1005 }, proc: { 'Proc' => 1006 }, data: { 'Time' => 1007 }, struct: { 'Point' => 1008 },
    object: { 'Widget' => 30_009 }, range: { 'Range' => 1010 }, scope: { '(scope)' => 1011 },
    anonymous: { '(anonymous < Widget)' => 12 }, singleton: { 'Widget' => 13, '(iclass)' => 13 },
    threads: { 'Widget' => 2000, 'Thread' => 4 }, callcc: { 'Widget' => 14, 'Continuation' => 14 }
  }.freeze

  { 'dwarf' => :itself, 'builtin' => :stripped }.each do |layout, form|
    on_rubies "sites_and_retained_objects_with_the_#{layout}_layout", ALL do |ruby|
      target = start_commanded(form == :stripped ? stripped(ruby) : ruby)
      code = read_only_image(target.pid)
      memprof!('attach', target.pid)
      perform target, :values, :stressed, :keep
      report = idle_report(target)
      assert_sites VALUES.merge(stressed: { 'Widget' => 50 }), report, SCRIPT
      assert_includes report['sites'].map { _1.values_at('file', 'line', 'class', 'allocated') }, ['evaluated.rb', 12, 'Widget', 77]
      assert_totals report, ruby
      assert_equal '1.8.7', report['process']['ruby']
      assert_equal layout, report['recording']['layout'] if form == :stripped
      assert_equal 60_000, site(report, SCRIPT, :kept, 'Widget')['retained']
      assert_few site(report, SCRIPT, :garbage, 'Widget')['retained']

      perform target, :release
      memprof!('detach', target.pid)
      assert_few site(report(target.pid), SCRIPT, :kept, 'Widget')['retained'] - 1000
      assert_equal code, read_only_image(target.pid)
      perform target, :values
    end
  end

  on_rubies 'the_latest_object_has_its_class', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid)
    perform target, :finish_with_an_object
    assert_equal [1, 1], site(idle_report(target), SCRIPT, :last, 'Last').values_at('allocated', 'retained')
    memprof!('reset', target.pid)
    assert_empty report(target.pid)['sites']
    assert_equal 'done', target.ask
    assert_nil site(idle_report(target), SCRIPT, :last, 'Last')
  end

  on_rubies 'addresses_of_dead_classes_and_files', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid)
    perform target, :reuse
    briefs = idle_report(target)['sites'].select { _1['class'].start_with?('Brief') }
    assert_same_set (0...40).map { ["brief#{_1}.rb", "Brief#{_1}", 1] }, briefs.map { _1.values_at('file', 'class', 'allocated') }
  end

  on_rubies 'stacks', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid, '--stacks', 'all')
    perform target, :stacks, :deep
    stacks = idle_report(target, '--by', 'stack')['stacks']
    cart = stacks.find { _1['class'] == 'Shop::Cart' }
    fill, order, serve = %i[fill order serve].map { line_of(SCRIPT, _1) }
    assert_equal 5, cart['allocated']
    assert_equal [['Class#new', fill], ['Shop::Filling#fill', fill], ['Shop::Clerk#order=', order], ['Array#each', order],
                  ['Shop::Clerk#order=', order], ['Shop::Clerk.serve', order - 4], ['Object#stacks', serve]],
                 cart['frames'].first(7).map { _1.values_at('method', 'line') }
    assert_equal '<main>', cart['frames'].last['method']
    assert_equal 1001, stacks.find { _1['class'] == 'Widget' }['frames'].size
  end

  on_rubies 'sampling', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid, '--sample', 10)
    perform target, :keep
    kept = site(idle_report(target), SCRIPT, :kept, 'Widget')
    assert_in_epsilon 60_000, kept['allocated'], 0.06
    assert_equal kept['allocated'], kept['retained']
  end

  on_rubies 'run_counts_what_is_left_at_exit', ALL do |ruby|
    profile = File.join(folder, 'saved.memprof')
    memprof!('run', '-o', profile, '--', *ruby.command, '-e', 'class Kept; end; $kept = Array.new(300) { Kept.new }',
             env: { 'RUBYOPT' => nil })
    report = report(profile)
    assert_equal [300, 300], report['sites'].find { _1['class'] == 'Kept' }.values_at('allocated', 'retained')
    assert_totals report, ruby
  end

  on_rubies 'attaching_and_detaching_while_it_is_busy', ALL do |ruby|
    target = start_commanded(ruby)
    target.tell(:churn)
    10.times do
      memprof!('attach', target.pid, '--stacks', 'all')
      wait_until('it has allocated') { report(target.pid)['objects']['allocated'].positive? }
      memprof!('detach', target.pid)
      assert_empty other_warnings(report(target.pid))
    end
    assert_nil Process.wait(target.pid, Process::WNOHANG)
  end

  private

  def idle_report(target, *options)
    await_idle(target)
    report(target.pid, *options)
  end

  # The collector takes any word on the stack for a reference.
  def assert_few(retained) = assert_includes(0..5, retained)

  # Only Enterprise Edition keeps a count of its own.
  def assert_totals(report, ruby)
    total = report['sites'].sum { _1['allocated'] }
    assert_equal [total, (total if enterprise?(ruby)), []], [*report['objects'].values_at('allocated', 'vm_allocated'), other_warnings(report)]
    assert_empty report['sites'].map { _1['class'] } & ['(unknown)', '(being made)']
  end
end
