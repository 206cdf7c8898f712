require_relative '../support/fault_test_case'
require_relative '../support/commanded'
require_relative '../support/redmine'

# Many attach and detach cycles against a target under stress. scripts/soak runs the long form.
class BusyTest < FaultTestCase
  include Commanded
  include Redmine

  STORMY = 'stormy.rb'.freeze
  CYCLES = Integer(ENV.fetch('MEMPROF_SOAK_CYCLES', 8))
  REDMINE_CYCLES = Integer(ENV.fetch('MEMPROF_SOAK_REDMINE_CYCLES', 3))
  CHOSEN_RUBY = ENV['MEMPROF_SOAK_RUBY']&.then { Rubies::Ruby.new('chosen', [_1]) }
  TABLES_AT_LEAST = 200 << 20

  # Ruby's own mappings come and go with its heap and threads, so this takes only the kinds that
  # memprof makes: code, a page that fork wipes, shared memory, and tables larger than any of Ruby's.
  def footprint(pid)
    File.read("/proc/#{pid}/smaps").split(/^(?=\h+-\h+ )/).filter_map do |entry|
      from, to = entry[/\S+/].split('-').map(&:hex)
      next (to - from) / TABLES_AT_LEAST if entry.match?(/\A\S+ rw-p /) && to - from >= TABLES_AT_LEAST

      entry.lines.first if entry.match?(/\A.* r-xp 0+ 00:00 0 *$|memfd:memprof|^VmFlags:.* wf/)
    end
  end

  def during_signal_storm(pid)
    storm = start(['/usr/bin/ruby', '--disable-gems', '-e', <<~RUBY], ready: false)
      loop { 20.times { Process.kill(:USR1, #{pid}) } && sleep(0.0005) }
    RUBY
    yield
  ensure
    storm&.kill
  end

  def cycle_and_compare(pid, cycles)
    code = code_of(pid)
    footprints = Array.new(cycles) do |cycle|
      memprof!('attach', pid)
      yield cycle
      memprof!('detach', pid)
      footprint(pid)
    end
    assert_operator footprints.first.size, :>=, 3
    assert_equal [footprints.first], footprints.uniq
    assert_code code, pid
  end

  def process_wide_state(pid)
    state = wait_until('its state can be read') { ProcessState.of(pid) }
    { **state, threads: state[:threads][pid].except('SigBlk') }
  end

  on_rubies 'storm', [CHOSEN_RUBY || Rubies::DEBIAN] do |ruby|
    target = start_ruby(STORMY, ruby: ruby)
    before = process_wide_state(target.pid)
    during_signal_storm(target.pid) do
      cycle_and_compare(target.pid, CYCLES) do |cycle|
        allocate(target, 1000)
        assert_equal 1000, counted(report(target.pid), STORMY), "cycle #{cycle}"
        # Each command reads the whole state folder.
        FileUtils.rm(Dir["#{state_folder}/*"].sort_by { File.mtime(_1) }[...-20]) if cycle % 50 == 49
      end
      assert_equal 'all is running', target.ask('verify')
    end
    assert_equal before, process_wide_state(target.pid)
    assert_predicate target.finish, :success?
    assert_empty target.output.read
  end

  # `load` fails unless every request was answered with 200.
  def under_load(port)
    finished = false
    clients = Thread.new { redmine('load', port, 30, 3) until finished }
    yield
  ensure
    finished = true
    clients.join
  end

  as_each_user 'redmine_loses_no_request', [TestUser::PRESENT] do
    with_redmine do |pid, port|
      redmine('load', port, 10) # It loads its last libraries.
      under_load(port) do
        cycle_and_compare(pid, REDMINE_CYCLES) do
          wait_until('a request is recorded') { report(pid, '--top', 1).dig('objects', 'allocated') > 10_000 }
        end
      end
    end
  end
end
