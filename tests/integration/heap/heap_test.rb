require 'yaml'
require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

class HeapTest < IntegrationTestCase
  include HeapTarget

  MIB = 1 << 20
  PARTS = %w[live_objects code garbage free_slots malloc_free native stacks images memprof other].freeze

  def start_holdings(ruby = Rubies::DEBIAN) = start_ruby('heap/holdings.rb', ruby:)

  def all_rows(rows) = rows.flat_map { [_1, *all_rows(_1['children'])] }

  def row(answer, name) = all_rows(answer['holders']).find { _1['holder'] == name } || flunk("no holder #{name}")

  def parts_of(answer) = answer['memory'].to_h { _1.values_at('kind', 'bytes') }

  def waste(answer, kind, holder) = answer['waste'].find { _1.values_at('kind', 'holder') == [kind, holder] }

  on_rubies(:holders_waste_and_parts, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_holdings(ruby)
    answer = json('heap', target.pid)
    assert_nil answer['warnings']
    assert_parts_add_up(answer, target)
    assert_shapes(answer)
    assert_equal 8999, waste(answer, 'duplicate_strings', 'Geo::CACHE[*]')['objects']
    assert_equal 1, answer['waste'].count { _1['kind'] == 'duplicate_strings' && _1['objects'] > 1000 }
    assert_equal 40_000, answer['classes'].find { _1['class'] == 'Node' }['objects']
    assert_equal answer['bytes'], answer['classes'].sum { _1['bytes'] }
    refute_includes answer.to_s, 'hunter2'

    target.ask('make_garbage')
    answer = json('heap', target.pid)
    assert_parts_add_up(answer, target)
    assert_operator parts_of(answer)['garbage'], :>=, 95 * MIB
    assert_match(/is garbage that awaits a major GC/, answer['answer'])
  end

  def assert_parts_add_up(answer, target)
    assert_equal PARTS, parts_of(answer).keys
    assert_equal answer['rss_bytes'], parts_of(answer).values.sum
    assert_in_delta File.read("/proc/#{target.pid}/smaps_rollup")[/^Rss: +(\d+)/, 1].to_i * 1024, answer['rss_bytes'], MIB
    assert_in_delta answer['bytes'], parts_of(answer).values_at('live_objects', 'code').sum, 4 * MIB
    assert_operator parts_of(answer)['native'], :<, 6 * MIB
  end

  def assert_shapes(answer)
    # A running method and one of the VM's caches refer to parts of it too.
    assert_equal ['Catalog::MAIN', 'Catalog::Index', 1202], answer['holders'][0].values_at('holder', 'class', 'objects')
    assert_equal [600, 1200], row(answer, 'Catalog::MAIN → @products[*]').values_at('count', 'objects')
    assert_equal ['String', 600], row(answer, 'Catalog::MAIN')['classes'][0].values_at('class', 'objects')
    assert_equal [true, 30_000, []], row(answer, '$list').values_at('linked', 'count', 'children')
    assert_equal [[true, 10_000, 20_000]], row(answer, '$deque')['children'].map { _1.values_at('linked', 'count', 'objects') }
    assert_equal [true, 8191], row(answer, '$tree').values_at('linked', 'count')
    assert_equal [104, 104], row(answer, 'Geo::REGIONS')['children'].map { _1['count'] }
    assert_equal 300, row(answer, 'Plugins → (constants)')['count']
    shared = answer['holders'].reject { _1['shared_with'].empty? }.to_h { [[_1['holder'], *_1['shared_with']].sort, _1['objects']] }
    assert_equal [201, 150], shared.values_at(%w[$first_name $second_name], %w[$by_age[*] $by_id[*]])
  end

  def test_capacity_that_was_never_touched_is_waste_but_no_answer
    target = start_holdings
    target.ask('$buffer = String.new(capacity: 200 << 20) << "text"')
    answer = json('heap', target.pid)
    assert_in_delta 200 * MIB, waste(answer, 'spare_capacity', '$buffer')['bytes'], 1024
    assert_in_delta 200 * MIB, row(answer, '$buffer')['untouched_bytes'], 3 * MIB
    assert_match(/is live objects, and Catalog::MAIN → @products holds 5.8 MiB/, answer['answer'])
    assert_match(/is not resident/, answer['notes'].join)
  end

  def test_dead_hashes_are_garbage_and_a_disabled_gc_is_named
    target = start_holdings
    target.ask('GC.disable; pairs = (1..1000).map { [_1, 1] }; 2000.times { pairs.to_h }')
    answer = json('heap', target.pid)
    assert_operator parts_of(answer)['garbage'], :>, 50 * MIB
    assert_match(/garbage, which stays because the GC is disabled/, answer['answer'])
  end

  def test_native_memory_leads_to_the_objects_that_may_own_it
    target = start_holdings
    target.ask(%q(require 'nokogiri'; DOCS = Array.new(40) { Nokogiri::XML("<r>#{'<a b="c">text</a>' * 3000}</r>") }))
    # Debian 13's Nokogiri tells Ruby how large a document is, and Debian 12's does not.
    target.tell("require 'objspace'; puts ObjectSpace.memsize_of(DOCS[0])")
    size, = Array.new(2) { target.read_line.to_i }
    documents = '40 Nokogiri::XML::Document'
    assert_match(size > MIB ? /is live objects, and DOCS holds .* #{documents}/ : /is native memory.* the #{documents} in DOCS/,
                 json('heap', target.pid)['answer'])

    target = start_holdings
    target.ask("require 'zlib'; STREAMS = Array.new(300) { Zlib::Deflate.new.tap { _1 << Random.bytes(100_000) && _1.flush } }; GC.start")
    assert_match(/is native memory.* the 300 Zlib::Deflate in STREAMS/, json('heap', target.pid)['answer'])
  end

  def test_dumps_say_what_they_cannot_tell
    target = start_holdings
    ours = json('heap', dump(target, 'heap.json'))
    assert_shapes(ours)
    assert_nil ours['memory']
    assert_match(/cannot tell the RSS.*cannot tell which are duplicates/, ours['notes'].join)

    path = File.join(folder, 'ruby.json')
    target.ask("require 'objspace'; make_garbage; File.open(#{path.dump}, 'w') { ObjectSpace.dump_all(output: _1) }")
    theirs = json('heap', path)
    assert_equal 30_000, row(theirs, '(root global_tbl) → (Node)')['objects']
    assert_equal 8999, waste(theirs, 'duplicate_strings', 'Geo → (Array)[*]')['objects']
    assert_match(/\ANo root reaches .* garbage/, theirs['answer'])
    assert_match(/does not name constants/, theirs['warnings'].join)
  end

  def test_long_strings_that_only_start_alike_are_no_duplicates_in_a_dump
    path = File.join(folder, 'ruby.json')
    script = <<~RUBY
      $pages = Array.new(100) { 'h' * 10_000 + (_1 % 90).to_s }
      File.open(ARGV[0], 'w') { ObjectSpace.dump_all(output: _1) }
    RUBY
    system(RbConfig.ruby, '-robjspace', '-e', script, path, exception: true)
    assert_equal 10, waste(json('heap', path), 'duplicate_strings', '(root global_tbl) → (Array)[*]')['objects']
  end

  def test_why_takes_the_names_that_heap_prints
    path = dump(start_holdings, 'heap.json')
    answer = json('heap', path)
    ['Catalog::MAIN → @products[*]', 'Geo::CACHE', '$list', '$tree → ….label', '$by_id[*]', '$deque'].each do |name|
      expected = answer['holders'].find { _1['shared_with'] == [name] } || row(answer, name)
      why = json('why', path, name)
      assert_equal expected['bytes'], why['retained_bytes'] + why['shared_with_vm_bytes'], name
    end
  end

  def test_options_and_hostile_names
    target = start_holdings
    target.ask('$odd = {"\e[31m\n- a: <b>\xff" => "x" * 30_000_000}')
    name = "$odd[\"\e[31m\n- a: <b>\\xFF\"]"
    answer = json('heap', target.pid, '--strings', '--top', 2, '--depth', 2)
    assert_equal [name, []], answer['holders'][0]['children'][0].values_at('holder', 'children')
    assert_equal [2, 2], answer.values_at('holders', 'classes').map(&:size)
    yaml = YAML.safe_load(memprof!('heap', target.pid, '--strings', '--format', 'yaml').out)
    assert_equal name, yaml['holders'][0]['children'][0]['holder']

    text = memprof!('heap', target.pid, '--strings', '--top', 15)
    refute_includes text.out + text.err, "\e"
    assert_match(/^Answer .* is live objects, and \$odd\[.* holds 28.6 MiB/, text.out)
    assert_match(/^ *1.1 MiB .* 30,000  \$list  30,000 linked Node$/, text.out)
    assert_equal 2, memprof('heap', target.pid, '--depth', 0).status.exitstatus
  end
end
